#include "fabricprobe/assess/conclusions.hpp"

#include <algorithm>
#include <set>

#include "fabricprobe/judge/blame.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

Finding suspect_hosts(const std::vector<std::string>& hosts, const std::string& evidence) {
  return {
      .cause = "suspect", .hosts = hosts, .evidence = evidence, .title = "Suspect: " + brief_hostlist(hosts)};
}

std::optional<Finding> from_slow_flows(const Runs& runs) {
  std::map<NamePair, std::set<std::string>> crossed;  // By sender and receiver.
  std::map<std::string, std::string> far_ends;        // A cable goes by the lesser of its ends.
  for (const SlowFlow& flow : all<SlowFlow>(runs)) {
    std::set<std::string>& cables = crossed[flow.pairs[0]];
    for (const auto& [a, b] : flow.cables.value_or(std::vector<NamePair>()))
      cables.insert(far_ends.insert(std::minmax(a, b)).first->first);
  }
  std::vector<PathOutcome> by_hosts;
  std::vector<PathOutcome> by_cables;
  for (const auto& [ends, cables] : crossed) {
    by_hosts.push_back({{ends.first, ends.second}, /*bad=*/true});
    by_cables.push_back({{cables.begin(), cables.end()}, /*bad=*/true});
  }

  if (const auto cables = sole_causes(by_cables); !cables.empty() && sole_causes(by_hosts).empty()) {
    Finding found{.cause = "suspect",
                  .title = fmt::format("Suspect: the cable on {}", fmt::join(cables, " or "))};
    std::vector<std::string> names;
    for (const std::string& end : cables) {
      found.links.insert(found.links.end(), {end, far_ends[end]});
      names.push_back(fmt::format("the cable {} <-> {}", end, far_ends[end]));
    }
    found.evidence =
        fmt::format("all {} that stayed slow when run alone cross {}, and no host is in all of them",
                    counted(crossed.size(), "flow"), fmt::join(names, " and "));
    return found;
  }

  std::vector<std::string> hosts;
  std::size_t explained = 0;
  for (const Culprit& culprit : blame(by_hosts)) {
    if (!culprit.proven || 4 * culprit.bad_paths.size() < crossed.size()) break;
    hosts.push_back(culprit.parts[0]);
    explained += culprit.bad_paths.size();
  }
  if (hosts.empty()) return std::nullopt;
  return suspect_hosts(hosts, fmt::format("{} of the {} that stayed slow when run alone start or end at {}, "
                                          "so the fault is there or on a link that those flows share",
                                          explained, counted(crossed.size(), "flow"), brief_hostlist(hosts)));
}

std::optional<Finding> from_placements(const Run& run) {
  constexpr std::size_t most = 8;
  std::map<std::pair<std::string, int>, const Point*> largest;
  for (const Point& point : run.all<Point>()) {
    if (!point.predicted_us || !point.time_us || point.beside || point.dimension) continue;
    const Point*& known = largest[{point.order, point.nodes}];
    if (known == nullptr || point.size >= known->size) known = &point;
  }
  std::vector<PathOutcome> placements;
  for (const HostOrder& placed : run.all<HostOrder>()) {
    if (const Point* point = largest[{placed.order, placed.nodes}])
      placements.push_back({placed.hosts, point->verdict == Verdict::slower_than_predicted});
  }
  const std::vector<std::string> hosts = sole_causes(placements);
  if (hosts.empty() || hosts.size() > most || std::ranges::all_of(placements, &PathOutcome::bad))
    return std::nullopt;
  return suspect_hosts(
      hosts, fmt::format("only {} took part in every placement that was too slow and in none that was not, "
                         "so the fault is there or on a link that only those placements use",
                         brief_hostlist(hosts)));
}

}  // namespace

std::optional<Finding> find_suspect(const Runs& runs) {
  std::optional<Finding> found = from_slow_flows(runs);
  for (auto run = runs.begin(); !found && run != runs.end(); ++run) found = from_placements(*run);
  return found;
}

}  // namespace fabricprobe
