#include "fabricprobe/predict/collisions.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "fabricprobe/base/task.hpp"
#include "fabricprobe/predict/round_load.hpp"

namespace fabricprobe {
namespace {

/// By link.
std::vector<Collision> collisions_in(const RoundLoad& load, const Fabric& fabric, int round) {
  std::vector<Collision> found;
  for (const LinkId link : load.links()) {
    if (load.flows_on(link) > 1 && load.hinders(link) && fabric.joins_switches(link))
      found.push_back({.link = link, .round = round, .slowdown = load.slowdown(link)});
  }
  std::ranges::sort(found, {}, &Collision::link);
  std::vector<Collision*> on(found.empty() ? 0 : fabric.links().size());
  for (Collision& collision : found)
    (on[collision.link] = &collision)->pairs.reserve(load.flows_on(collision.link));
  for (const Flow& flow : found.empty() ? std::span<const Flow>() : load.flows().flows) {
    for (const Hop& hop : load.flows().route(flow)) {
      if (on[hop.link] == nullptr) continue;
      on[hop.link]->pairs.emplace_back(flow.from, flow.to);
      on[hop.link]->flow_gbs += flow.bytes / load.flows_on(hop.link) / load.seconds(hop.link) / 1e9;
    }
  }
  return found;
}

void keep_worst(std::vector<Collision>& collisions, std::size_t most) {
  // Chunks differ by an element, which is no reason to reorder collisions that are otherwise equal.
  const auto end = collisions.begin() + static_cast<long>(std::min(collisions.size(), most));
  std::ranges::partial_sort(collisions, end, {}, [](const Collision& c) {
    return std::tuple(-std::lround(c.slowdown * 100), -c.rounds, c.round, c.link);
  });
  collisions.erase(end, collisions.end());
}

}  // namespace

CollisionReport find_collisions(const Traffic& traffic, std::size_t most) {
  const Network& network = traffic.network();
  CollisionReport report;
  std::vector<std::vector<LinkId>> alike(
      network.fabric().links().size());  // By the link that stands for them.
  for (const LinkId link : ids<LinkId>(alike)) alike[network.routing().stand_in(link)].push_back(link);
  std::vector<bool> affected(alike.size());
  std::vector<Collision> ongoing;
  const auto advance = [&](std::vector<Collision> next) {
    for (auto again = next.begin(); Collision & earlier : ongoing) {
      while (again != next.end() && again->link < earlier.link) ++again;
      if (again != next.end() && again->link == earlier.link && again->pairs == earlier.pairs) {
        again->round = earlier.round;
        again->rounds += earlier.rounds;
        continue;
      }
      report.count += alike[earlier.link].size();
      report.links += affected[earlier.link] ? 0 : alike[earlier.link].size();
      affected[earlier.link] = true;
      report.worst.push_back(std::move(earlier));
    }
    ongoing = std::move(next);
    if (report.worst.size() / 2 > most) keep_worst(report.worst, most);
  };

  const std::vector<int> rounds = lockstep_rounds(traffic);
  Task task("finding collisions", static_cast<double>(rounds.size()));
  RoundLoad load(network);
  for (const int round : rounds) {
    load.load(traffic, round);
    advance(collisions_in(load, network.fabric(), round));
    ++report.rounds_examined;
    report.rounds_affected += ongoing.empty() ? 0 : 1;
    task.advance();
  }
  advance({});
  keep_worst(report.worst, most);
  for (Collision& collision : std::exchange(report.worst, {})) {
    for (const LinkId link : alike[collision.link]) {
      collision.link = link;
      if (report.worst.size() < most) report.worst.push_back(collision);
    }
  }
  return report;
}

}  // namespace fabricprobe
