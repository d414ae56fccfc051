#include "fabricprobe/predict/collisions.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "fabricprobe/predict/round_load.hpp"

namespace fabricprobe {
namespace {

std::map<LinkId, Collision> collisions_in(const RoundLoad& load, const Fabric& fabric, int round) {
  std::map<LinkId, Collision> found;
  for (const Flow& flow : load.flows().flows) {
    for (const Hop& hop : load.flows().route(flow)) {
      if (load.flows_on(hop.link) < 2 || !load.hinders(hop.link) || !fabric.joins_switches(hop.link))
        continue;
      Collision& collision =
          found.try_emplace(hop.link, Collision{.link = hop.link, .round = round}).first->second;
      collision.pairs.emplace_back(flow.from, flow.to);
      collision.slowdown = load.slowdown(hop.link);
      collision.flow_gbs += flow.bytes / load.flows_on(hop.link) / load.seconds(hop.link) / 1e9;
    }
  }
  return found;
}

void keep_worst(std::vector<Collision>& collisions, std::size_t most) {
  // Chunks differ by an element, which is no reason to reorder collisions that are otherwise equal.
  std::ranges::sort(collisions, {}, [](const Collision& c) {
    return std::tuple(-std::lround(c.slowdown * 100), -c.rounds, c.round, c.link);
  });
  if (collisions.size() > most) collisions.resize(most);
}

}  // namespace

CollisionReport find_collisions(const Traffic& traffic, std::size_t most) {
  CollisionReport report;
  std::set<LinkId> links;
  std::map<LinkId, std::vector<LinkId>> alike;  // By the link that stands for them.
  for (const LinkId link : ids<LinkId>(traffic.network().fabric().links())) {
    if (traffic.network().fabric().joins_switches(link))
      alike[traffic.network().routing().stand_in(link)].push_back(link);
  }
  std::map<LinkId, Collision> ongoing;
  const auto advance = [&](std::map<LinkId, Collision> next) {
    for (auto& [link, earlier] : ongoing) {
      if (const auto again = next.find(link); again != next.end() && again->second.pairs == earlier.pairs) {
        again->second.round = earlier.round;
        again->second.rounds += earlier.rounds;
      } else {
        report.count += alike[link].size();
        links.insert(link);
        report.worst.push_back(std::move(earlier));
      }
    }
    ongoing = std::move(next);
    if (report.worst.size() / 2 > most) keep_worst(report.worst, most);
  };

  RoundLoad load(traffic.network());
  for (const int round : lockstep_rounds(traffic)) {
    load.load(traffic, round);
    advance(collisions_in(load, traffic.network().fabric(), round));
    ++report.rounds_examined;
    report.rounds_affected += ongoing.empty() ? 0 : 1;
  }
  advance({});
  keep_worst(report.worst, most);
  for (const LinkId link : links) report.links += alike[link].size();
  for (Collision& collision : std::exchange(report.worst, {})) {
    for (const LinkId link : alike[collision.link]) {
      collision.link = link;
      if (report.worst.size() < most) report.worst.push_back(collision);
    }
  }
  return report;
}

}  // namespace fabricprobe
