#include <algorithm>
#include <cmath>
#include <set>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/isolate/results.hpp"
#include "fabricprobe/isolate/retests.hpp"

namespace fabricprobe {
namespace {

/// A failing switch, or routes that are out of date, can make any of its cables look bad. So a cable must be
/// the only suspect at both of its switches, on all rails, and no rail may have contradicted the routes.
class CableDoubts {
 public:
  explicit CableDoubts(const std::deque<RailSearch>& searches) {
    for (const auto& [name, rail, map, seen] : searches) {
      routes_failed_ |= !map.distrusted().empty();
      for (const Part part : seen.suspects()) {
        if (map.is_switch(part)) suspects_at_[map.node(part)].emplace();
        if (!map.is_link(part)) continue;
        const Link& cable = map.network()->fabric()[map.link(part)];
        for (const NodeId end : {cable.from, cable.to}) suspects_at_[end].insert(map.link(part));
      }
    }
  }

  [[nodiscard]] bool stands_alone(const Link& cable) const {
    return !routes_failed_ && suspects_at_.at(cable.from).size() == 1 &&
           suspects_at_.at(cable.to).size() == 1;
  }

 private:
  bool routes_failed_ = false;
  std::map<NodeId, std::set<LinkId>> suspects_at_;  ///< An invalid link stands for the switch itself.
};

/// Puts one fault into words.
class FaultReport {
 public:
  FaultReport(const Fault& fault, const Evidence& evidence, const RailSearch& search)
      : fault_(fault),
        evidence_(evidence),
        map_(search.map),
        seen_(search.isolation),
        echo_(&evidence == &*search.isolation.echoes),
        finding_{.metric = fault.silent() ? "reach"
                           : echo_        ? "loss"
                                          : "bandwidth",
                 .proven = false} {}

  Finding write_for_fabric() && {
    finding_.cause = fault_.silent() ? Cause("dead-fabric") : Cause("slow-fabric");
    finding_.evidence = "on nearly every host, " + symptom();
    finding_.advice =
        fault_.silent()
            ? finding_.cause->advice
            : "Look for what they share: other traffic or load, and the settings of MTU and flow control.";
    return std::move(finding_);
  }

  Finding write(const CableDoubts& doubts) && {
    for (const Part part : fault_.parts) name_suspect(part);
    choose_cause(doubts);
    finding_.evidence = fault_.parts.empty() ? "" : suspects() + ": ";
    finding_.evidence += symptom();
    for (const PathRecord* record : fault_.paths) {
      const auto said = seen_.errors.find(record->path.to);
      if (said == seen_.errors.end() || !fault_.silent()) continue;
      finding_.evidence += "; " + said->second;
      break;
    }
    advise();
    std::vector<NamePair> pairs;
    for (const PathRecord* record : fault_.paths)
      pairs.emplace_back(map_.nics()[record->path.from].name(), map_.nics()[record->path.to].name());
    finding_.details.update(
        {{"ambiguous", !fault_.certain}, {"unsteady", fault_.unsteady()}, {"pairs", pairs}});
    return std::move(finding_);
  }

 private:
  /// The directions of a whole part that are bad. A round trip does not tell.
  [[nodiscard]] std::vector<Part> bad_ways(Part whole) const {
    std::vector<Part> ways{whole, ProbeMap::opposite(whole)};
    std::erase_if(ways, [&](Part way) {
      const auto crosses = [&](const PathRecord* record) {
        return std::ranges::count(record->path.parts, way) > 0;
      };
      if (echo_ || std::ranges::any_of(fault_.paths, crosses)) return false;
      const std::vector<double> levels = evidence_.levels_across(way);
      return levels.empty() ||
             (evidence_.is_cleared(way) && (!fault_.unsteady() || quantile(levels, 0.25) >= strike()));
    });
    return ways;
  }

  [[nodiscard]] double strike() const { return evidence_.tolerance().clearly_slow(); }

  void name_host(NicId nic) {
    finding_.hosts.push_back(map_.nics()[nic].host);
    finding_.adapter = map_.nics()[nic].adapter;
  }

  void name_suspect(Part part) {
    if (map_.is_switch(part)) return finding_.switches.push_back(map_.name(part));
    const std::vector<Part> ways = bad_ways(part);
    if (map_.is_nic(part)) {
      name_host(ProbeMap::nic(part));
      finding_.side = ways.size() > 1 ? "both" : ways.front() == part ? "send" : "receive";
      return;
    }
    for (const Part way : ways)
      peers_.set(finding_.links.emplace_back(map_.name(way)), map_.name(ProbeMap::opposite(way)));
    finding_.details.update({{"peers", peers_}, {"routing", map_.network()->routing().label()}});
  }

  void choose_cause(const CableDoubts& doubts) {
    const bool dead = fault_.silent();
    const bool hosts = !finding_.hosts.empty();
    // Where a host has no neighbour to compare with, the cables to its leaf are as likely as its own.
    const bool alone = fault_.hidden() && map_.knowledge() != Knowledge::nothing;
    if (hosts && finding_.links.empty() && !alone) {
      finding_.cause = dead ? Cause("dead-host") : Cause("slow-host");
      finding_.proven = fault_.certain;
    } else if (!hosts && !finding_.links.empty()) {
      finding_.cause = dead ? Cause("dead-link") : Cause("slow-link");
      finding_.proven = fault_.certain && map_.routes() != Origin::assumed && is_corroborated() &&
                        doubts.stands_alone(map_.network()->fabric()[map_.link(fault_.parts.front())]);
    } else if (!hosts && !finding_.switches.empty()) {
      finding_.cause = dead ? Cause("dead-switch") : Cause("slow-switch");
      for (const NicId nic : ids<NicId>(map_.nics())) {
        const bool attached =
            std::ranges::count(fault_.parts, map_.leaf(nic), [&](Part p) { return map_.node(p); }) > 0;
        if (attached && !evidence_.is_cleared(ProbeMap::sender(nic))) name_host(nic);
      }
    }
  }

  /// A table may be out of date for one destination, but hardly so that pairs with no host in common agree.
  [[nodiscard]] bool is_corroborated() const {
    constexpr std::size_t pairs = 3;
    std::set<NicId> ends;
    for (const Part way : {fault_.parts.front(), ProbeMap::opposite(fault_.parts.front())}) {
      for (const PathRecord* record : evidence_.paths_across(way)) {
        const Path& path = record->path;
        if (record->condition != Condition::good && !ends.contains(path.from) && !ends.contains(path.to))
          ends.insert({path.from, path.to});
      }
    }
    return ends.size() >= 2 * pairs;
  }

  [[nodiscard]] std::string suspects() const {
    std::vector<std::string> names;
    for (const Part part : fault_.parts) {
      const std::vector<Part> ways = map_.is_switch(part) ? std::vector{part} : bad_ways(part);
      if (map_.is_switch(part)) {
        names.push_back("the switch " + map_.name(part));
      } else if (map_.is_nic(part)) {
        names.push_back(map_.name(part) + (ways.size() > 1   ? ""
                                           : ways[0] == part ? ", sending"
                                                             : ", receiving"));
      } else {
        names.push_back(fmt::format("the cable {} {} {}", map_.name(ways[0]), ways.size() > 1 ? "<->" : "->",
                                    map_.name(ProbeMap::opposite(ways[0]))));
      }
    }
    if (finding_.cause == "slow-switch" || finding_.cause == "dead-switch")
      names.push_back(finding_.hosts.empty() ? "all of its cables"
                                             : "all of " + brief_hostlist(finding_.hosts));
    if (fault_.hidden()) names.emplace_back("a cable on the way");
    return fmt::format("{}", fmt::join(names, " or "));
  }

  std::string symptom() {
    std::vector<std::string> names;
    std::vector<double> bad_gbs;
    std::size_t probes = 0;
    for (const PathRecord* record : fault_.paths) {
      names.push_back(name_of(record->path, map_));
      probes += record->readings.size();
      const double bad = record->condition == Condition::slow ? 0 : strike();
      for (const Reading& reading : record->readings) {
        if (reading.level < bad) bad_gbs.push_back(seen_.gbs(reading));
      }
    }
    const std::string pairs = listed(names, 3);
    if (fault_.silent()) return "nothing gets through between " + pairs;
    const std::string often = fmt::format("in {} of {}", bad_gbs.size(), counted(probes, "probe"));
    if (echo_) return fmt::format("round trips stall as when packets are lost, {} of {}", often, pairs);
    finding_.measured_gbs = median(bad_gbs);
    finding_.expected_gbs = seen_.usual_gbs * std::exp(fault_.paths.front()->readings.front().allowance);
    return fmt::format("{}{} ({:.0f}%) where {} is expected, {} of {}, with retests alone",
                       fault_.unsteady() ? "at times " : "", format_rate(*finding_.measured_gbs),
                       100 * *finding_.measured_gbs / *finding_.expected_gbs,
                       format_rate(*finding_.expected_gbs), often, pairs);
  }

  /// The leaves at which all the paths start or end.
  [[nodiscard]] std::vector<std::string> common_leaves() const {
    std::vector<PathOutcome> paths;
    for (const PathRecord* record : fault_.paths) {
      PathOutcome& ends = paths.emplace_back(PathOutcome{.bad = true});
      for (const Part part : record->path.parts) {
        if (map_.is_switch(part)) ends.parts.push_back(map_.name(part));
      }
    }
    return sole_causes(paths);
  }

  /// Flows that are slow with no other running have not been hashed onto one link.
  void blame_an_uplink(const std::vector<std::string>& leaves) {
    finding_.cause = fault_.silent() ? Cause("dead-link") : Cause("slow-link");
    finding_.switches = leaves;
    finding_.evidence = fmt::format("an uplink of {}: {}, so it is no hash collision",
                                    fmt::join(leaves, " or "), finding_.evidence);
    finding_.advice =
        "Only the switch knows which uplink those pairs were hashed to: read the speed and the error "
        "counters of each.";
  }

  void advise() {
    const char* with_routes = "run again with --topology from ibnetdiscover and --routes from dump_fts";
    std::string& advice = finding_.advice = finding_.cause->advice;
    if (fault_.parts.empty()) {
      const std::vector<std::string> leaves = common_leaves();
      finding_.evidence += "; their hosts do well with other partners";
      if (fault_.hidden() && !leaves.empty() && map_.network()->routing().hashes())
        return blame_an_uplink(leaves);
      advice =
          !fault_.hidden()
              ? "Check that the topology is current, and look for other traffic."
              : fmt::format(
                    "A cable between switches would do that{}. To name it, {}.",
                    leaves.empty() ? "" : fmt::format(", such as an uplink of {}", fmt::join(leaves, " or ")),
                    with_routes);
    } else if (*finding_.proven || finding_.cause == "slow-switch" || finding_.cause == "dead-switch") {
      return;
    } else if (map_.knowledge() == Knowledge::nothing) {
      advice = "A cable that serves only this host would look the same. To tell, run again with --topology.";
    } else if (!fault_.certain) {
      advice =
          "The probes cannot tell which, nor rule out the cables on the way: read the error counters of "
          "each, or "
          "run again with more hosts on their leaves.";
    } else {
      advice = map_.routes() == Origin::assumed
                   ? "The routes are assumed, so before you touch the cable, "
                     "confirm it with --routes or its ports' counters."
                   : "Its switch or stale routes could do the same, so before you touch the cable, "
                     "confirm it with ibtracert or its ports' counters.";
    }
  }

  const Fault& fault_;
  const Evidence& evidence_;
  const ProbeMap& map_;
  const Isolation& seen_;
  bool echo_;
  Finding finding_;
  Record peers_;
};

/// Where nearly every adapter or its leaf is suspect, one cause that they share is likelier than one each.
/// But any two hosts that reach each other show that the silence of others is their own.
bool ail_together(const std::vector<Fault>& faults, const Evidence& evidence, const ProbeMap& map) {
  std::set<Part> suspects;
  for (const Fault& fault : faults) suspects.insert(fault.parts.begin(), fault.parts.end());
  const auto ailing = std::ranges::count_if(ids<NicId>(map.nics()), [&](NicId nic) {
    return std::ranges::any_of(map.path(nic, nic).parts, [&](Part part) { return suspects.contains(part); });
  });
  const auto answers = [](const auto& entry) { return entry.second.level > Reading::silent; };
  return faults.size() > 1 && 4 * ailing > 3 * map.size() &&
         (std::ranges::none_of(faults, &Fault::silent) || std::ranges::none_of(evidence.records(), answers));
}

void add_faults(const Evidence& evidence, const RailSearch& search, const CableDoubts& doubts,
                std::vector<Finding>& findings) {
  const std::vector<Fault> faults = evidence.faults();
  if (ail_together(faults, evidence, search.map)) {
    Fault all;
    for (const Fault& fault : faults) std::ranges::copy(fault.paths, std::back_inserter(all.paths));
    return findings.push_back(FaultReport(all, evidence, search).write_for_fabric());
  }
  for (const Fault& fault : faults) findings.push_back(FaultReport(fault, evidence, search).write(doubts));

  std::vector<std::string> open;
  for (const PathRecord* record : evidence.open_paths(faults)) {
    const bool alike = record->path.hidden && !faults.empty() && faults.back().parts.empty();
    if (record->condition == Condition::doubtful && !alike) open.push_back(name_of(record->path, search.map));
  }
  if (open.empty()) return;
  findings.push_back(
      {.cause = "inconclusive",
       .evidence = fmt::format("the rounds ran out with {} slow at least once: {}",
                               counted(open.size(), "pair"), listed(open, 3)),
       .advice = "Run again without the hosts that other findings name, when the fabric is quiet.",
       .proven = false});
}

Finding describe(const HighLatency& high, const RailSearch& search) {
  const ProbeMap& map = search.map;
  const ProbeMap::Nic& nic = map.nics()[high.nic];
  const double usual_us = search.isolation.usual_latency_us;
  // Distance is no excuse for a host whose neighbour is quick.
  const bool proven = std::ranges::any_of(map.groups()[nic.group], [&](NicId other) {
    return map.near(high.nic, other) && is_cleared(search, other) &&
           std::ranges::count(search.isolation.high_latencies, other, &HighLatency::nic) == 0;
  });
  return {.cause = "slow-host",
          .hosts = {nic.host},
          .evidence = fmt::format("{} has a latency of {} us with its best partner, where {} is expected",
                                  nic.name(), format_figure(high.latency_us), format_figure(usual_us)),
          .advice =
              fmt::format("{}ook for other load on it, and check its power settings and its rank's binding.",
                          proven ? "L" : "It may only be further away. If not, l"),
          .adapter = nic.adapter,
          .metric = "latency",
          .proven = proven,
          .details = {{"measured_us", high.latency_us}, {"expected_us", usual_us}}};
}

Finding describe_silence(const RailSearch& search) {
  const auto& errors = search.isolation.errors;
  return {.cause = "dead-fabric",
          .evidence = fmt::format("no two adapters{} reach each other{}",
                                  search.name.empty() ? "" : " of " + search.name,
                                  errors.empty() ? "" : "; " + errors.begin()->second),
          .advice = "Check the switches of this rail, and on Ethernet its addresses and --gid-index.",
          .metric = "reach",
          .proven = false};
}

}  // namespace

std::vector<Finding> findings_of(const std::deque<RailSearch>& searches) {
  const CableDoubts doubts(searches);
  std::vector<Finding> findings;
  for (const RailSearch& search : searches) {
    const Isolation& seen = search.isolation;
    seen.echoes ? add_faults(*seen.echoes, search, doubts, findings)
                : findings.push_back(describe_silence(search));
    if (seen.streams) add_faults(*seen.streams, search, doubts, findings);
    for (const HighLatency& high : seen.high_latencies) findings.push_back(describe(high, search));
  }
  return findings;
}

}  // namespace fabricprobe
