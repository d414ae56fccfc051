#include "fabricprobe/report/suspects.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "fabricprobe/tally.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

using HostPair = std::pair<std::string, std::string>;

/// The cables that all the flows cross, where no one host is in all of them.
std::optional<Suspicion> from_shared_cables(const Results& results) {
  std::set<HostPair> flows;
  std::map<std::set<std::string>, std::set<HostPair>> users;  // By the cable's two ends.
  for (const Record* record : results.all("slow-flow")) {
    const HostPair flow = record->at("pairs").at(0);
    flows.insert(flow);
    for (const Record& ends : record->value("cables", Record()))
      users[ends.get<std::set<std::string>>()].insert(flow);
  }
  std::erase_if(users, [&](const auto& cable) { return cable.second != flows; });
  if (users.empty()) return std::nullopt;
  for (const std::string& host : {flows.begin()->first, flows.begin()->second}) {
    if (std::ranges::all_of(flows,
                            [&](const HostPair& flow) { return flow.first == host || flow.second == host; }))
      return std::nullopt;
  }
  Suspicion suspicion;
  std::vector<std::string> names;
  for (const auto& [ends, crossing] : users) {
    suspicion.cables.push_back(ends);
    names.push_back(fmt::format("the cable {}", fmt::join(ends, " <-> ")));
  }
  suspicion.reason =
      fmt::format("all {} that stayed slow when run alone cross {}, and no host is in all of them",
                  counted(flows.size(), "flow"), fmt::join(names, " and "));
  return suspicion;
}

std::optional<Suspicion> from_slow_flows(const Results& results) {
  std::set<HostPair> flows;
  for (const Record* record : results.all("slow-flow")) {
    for (const Record& pair : record->at("pairs")) flows.emplace(pair.at(0), pair.at(1));
  }
  const std::size_t total = flows.size();
  std::vector<std::string> hosts;
  while (!flows.empty()) {
    Tally<std::string> ends;
    for (const auto& [from, to] : flows) {
      ends.add(from);
      ends.add(to);
    }
    const std::string host = ends.commonest();
    const std::size_t own = ends.counts().at(host);
    // A host that has been slow with only one partner cannot be told from that partner.
    std::set<std::string> partners;
    for (const auto& [from, to] : flows) {
      if (from == host || to == host) partners.insert(from == host ? to : from);
    }
    if (partners.size() < 2 || 4 * own < total) break;
    hosts.push_back(host);
    std::erase_if(flows, [&](const auto& flow) { return flow.first == host || flow.second == host; });
  }
  if (hosts.empty()) return std::nullopt;
  return Suspicion{
      hosts, fmt::format("{} of the {} that stayed slow when run alone start or end at {}, so the fault "
                         "is there or on a link that those flows share",
                         total - flows.size(), counted(total, "flow"), brief_hostlist(hosts))};
}

/// The hosts of each placement whose largest size was judged, and whether that was too slow.
std::vector<std::pair<std::set<std::string>, bool>> judged_placements(const Run& run) {
  std::map<std::pair<std::string, int>, bool> slow;
  for (const Point& point : series_points(run.records)) {
    if (point.predicted_us && point.time_us)
      slow[{point.order, point.nodes}] = point.verdict == "slower-than-predicted";
  }
  std::vector<std::pair<std::set<std::string>, bool>> placements;
  for (const Record* placement : run.all("placement")) {
    const auto found = slow.find({placement->at("order"), placement->at("nodes")});
    if (found != slow.end())
      placements.emplace_back(placement->at("hosts").get<std::set<std::string>>(), found->second);
  }
  return placements;
}

std::optional<Suspicion> from_placements(const Run& run) {
  constexpr std::size_t most = 8;
  Tally<std::string> in_slow;
  std::set<std::string> cleared;
  std::size_t slow_placements = 0;
  for (const auto& [hosts, slow] : judged_placements(run)) {
    slow_placements += slow ? 1 : 0;
    for (const std::string& host : hosts) slow ? in_slow.add(host) : void(cleared.insert(host));
  }
  std::vector<std::string> hosts;
  for (const auto& [host, count] : in_slow.counts()) {
    if (count == slow_placements && !cleared.contains(host)) hosts.push_back(host);
  }
  if (cleared.empty() || hosts.empty() || hosts.size() > most) return std::nullopt;
  return Suspicion{hosts,
                   fmt::format("only {} took part in every placement that was too slow and in none that was "
                               "not, so the fault is there or on a link that only those placements use",
                               brief_hostlist(hosts))};
}

}  // namespace

std::optional<Suspicion> find_suspects(const Results& results) {
  if (auto suspicion = from_shared_cables(results)) return suspicion;
  if (auto suspicion = from_slow_flows(results)) return suspicion;
  for (const Run& run : results.runs) {
    if (auto suspicion = from_placements(run)) return suspicion;
  }
  return std::nullopt;
}

}  // namespace fabricprobe
