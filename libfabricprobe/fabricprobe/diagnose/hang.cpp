#include "fabricprobe/diagnose/hang.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "fabricprobe/error.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

using coll::WorldRank;
using RankPairs = std::vector<std::pair<WorldRank, WorldRank>>;

std::string who(const Inquest& inquest, WorldRank rank) {
  const std::string& host = inquest.hosts[rank];
  return host.empty() ? fmt::format("rank {}", +rank) : fmt::format("{} (rank {})", host, +rank);
}

/// Adds the ranks' hosts to the finding, and lists the ranks.
std::string accuse(Finding& finding, const Inquest& inquest, const std::vector<WorldRank>& ranks) {
  std::vector<std::string> names;
  std::set<std::string> hosts;
  for (const WorldRank rank : ranks) {
    names.push_back(who(inquest, rank));
    finding.details["ranks"].push_back(+rank);
    const std::string& host = inquest.hosts[rank];
    if (!host.empty() && hosts.insert(host).second) finding.hosts.push_back(host);
  }
  return listed(names);
}

/// The cables, each by its even link, that a call and its answer cross between switches.
std::set<LinkId> cables_between(const Network& network, const std::string& a, const std::string& b) {
  const Fabric& fabric = network.fabric();
  const std::vector<HostId> hosts = fabric.resolve({a, b});
  std::set<LinkId> cables;
  Route route;
  for (const int from : {0, 1}) {
    if (hosts[0] != hosts[1])
      network.routing().trace(fabric[hosts[from]].endpoints[0], fabric[hosts[1 - from]].endpoints[0], route);
    for (const Hop& hop : route) {
      if (fabric.joins_switches(hop.link)) cables.insert(std::min(hop.link, reverse(hop.link)));
    }
  }
  return cables;
}

/// Both ends of the cables that every broken pair crosses, and no call that was answered.
std::vector<std::string> suspect_cables(const Inquest& inquest, const RankPairs& broken,
                                        const Network& network) {
  const auto between = [&](WorldRank a, WorldRank b) {
    return cables_between(network, inquest.hosts[a], inquest.hosts[b]);
  };
  std::vector<std::string> names;
  try {
    std::set<LinkId> suspects = between(broken[0].first, broken[0].second);
    for (const auto& [a, b] : broken) {
      std::erase_if(suspects, [crossed = between(a, b)](LinkId cable) { return !crossed.contains(cable); });
    }
    for (const RollCall& call : inquest.calls) {
      for (const WorldRank rank : ids<WorldRank>(call.answered)) {
        if (!call.answered[rank]) continue;
        for (const LinkId cable : between(call.caller, rank)) suspects.erase(cable);
      }
    }
    for (const LinkId cable : suspects)
      names.insert(names.end(), {network.fabric().name(cable), network.fabric().name(reverse(cable))});
  } catch (const std::runtime_error&) {
    return {};  // The topology lacks a host or a route, and the hang must be reported all the same.
  }
  return names;
}

/// Follows each rank's wait to where it ends: a rank that waits for nobody, or a cycle. Returns the last
/// waits.
RankPairs last_waits(const std::vector<WorldRank>& waits_for) {
  RankPairs last;
  std::vector<WorldRank> reached_from(waits_for.size());
  for (const WorldRank start : ids<WorldRank>(waits_for)) {
    WorldRank here = start;
    while (!reached_from[here].valid() && waits_for[here].valid()) {
      reached_from[here] = start;
      const WorldRank next = waits_for[here];
      if (!waits_for[next].valid() || reached_from[next] == start) last.emplace_back(here, next);
      here = next;
    }
  }
  return last;
}

std::string list_pairs(const Inquest& inquest, const RankPairs& pairs, const char* verb) {
  std::vector<std::string> phrases;
  for (const auto& [a, b] : pairs)
    phrases.push_back(fmt::format("{} {} {}", who(inquest, a), verb, who(inquest, b)));
  return listed(phrases, 3);
}

/// For when every rank is alive and can be reached from somewhere.
std::string blame_paths(Finding& finding, const Inquest& inquest, const Network* network) {
  RankPairs broken;
  for (const RollCall& call : inquest.calls) {
    for (const WorldRank rank : ids<WorldRank>(call.answered)) {
      if (!call.answered[rank]) broken.emplace_back(call.caller, rank);
    }
  }
  if (!broken.empty()) {
    if (network != nullptr) finding.links = suspect_cables(inquest, broken, *network);
    finding.advice = finding.links.empty()
                         ? "Check the cables between their switches: with --topology they are named."
                         : fmt::format("Check the cable at {}.", listed(finding.links));
    return "every host is alive, but " + list_pairs(inquest, broken, "cannot reach");
  }

  const RankPairs last = last_waits(inquest.waits_for);
  std::set<WorldRank> awaited;
  for (const auto& [waiter, peer] : last) awaited.insert(peer);
  accuse(finding, inquest, {awaited.begin(), awaited.end()});
  if (network != nullptr && !last.empty()) finding.links = suspect_cables(inquest, last, *network);
  finding.advice =
      "If one transfer can take that long, raise --timeout or lower --segment; otherwise check the path "
      "between them.";
  return "every rank answers" +
         (last.empty() ? "" : ", and the waits end where " + list_pairs(inquest, last, "waits for"));
}

/// For when MPI reaches every rank, but the transport does not. A host that is in every break is the cause.
void blame_breaks(Finding& finding, const Inquest& inquest, const Network* network) {
  RankPairs broken;
  std::set<WorldRank> ends;
  for (const Break& link : inquest.breaks) {
    broken.emplace_back(link.from, link.to);
    ends.insert({link.from, link.to});
  }
  std::vector<WorldRank> common;
  std::ranges::copy_if(ends, std::back_inserter(common), [&](WorldRank rank) {
    return std::ranges::all_of(inquest.breaks, [&, &host = inquest.hosts[rank]](const Break& link) {
      return inquest.hosts[link.from] == host || inquest.hosts[link.to] == host;
    });
  });
  accuse(finding, inquest, common);
  // The calls that were answered may have taken another network, so they clear no cable.
  if (network != nullptr) finding.links = suspect_cables({.hosts = inquest.hosts}, broken, *network);
  finding.advice = finding.hosts.empty()
                       ? "Check the switches between these hosts: no host has a part in all the failures."
                       : "Check the ports' state and error counters (`fabricprobe host`), and their cables.";
  if (!finding.links.empty()) finding.advice += fmt::format(" The routes cross {}.", listed(finding.links));
}

std::string describe_breaks(const Inquest& inquest) {
  const Break& first = inquest.breaks.front();
  const std::size_t others = inquest.breaks.size() - 1;
  return fmt::format("{} lost its connection to {} in {}: {}{}", who(inquest, first.from),
                     who(inquest, first.to), inquest.activity, first.cause,
                     others == 0 ? "" : fmt::format("; {} failed too", counted(others, "other connection")));
}

}  // namespace

bool Inquest::heard(WorldRank rank) const {
  return vouched.contains(rank) ||
         std::ranges::any_of(calls, [&](const RollCall& call) { return call.answered[rank]; });
}

bool Inquest::quorate() const {
  std::set<std::string> all;
  std::set<std::string> answering;
  const bool named = std::ranges::count(hosts, "") == 0;
  for (const WorldRank rank : ids<WorldRank>(hosts)) {
    const std::string host = named ? hosts[rank] : std::to_string(rank);
    all.insert(host);
    if (heard(rank)) answering.insert(host);
  }
  return 2 * answering.size() >= all.size();
}

Finding diagnose_hang(const Inquest& inquest, const Network* network) {
  Finding finding{.cause = "hang", .details = {{"point", inquest.activity}, {"ranks", Record::array()}}};
  std::vector<WorldRank> silent;
  std::vector<WorldRank> answering;
  for (const WorldRank rank : ids<WorldRank>(inquest.hosts))
    (inquest.heard(rank) ? answering : silent).push_back(rank);

  std::string cause;
  if (inquest.calls.empty()) {
    cause =
        "a call into the MPI library, NCCL or a driver has not returned, and ranks cannot be questioned "
        "there";
    finding.advice =
        "If it was --algo mpi or nccl, one of our own algorithms will name the host. Otherwise check that "
        "every rank has started.";
  } else if (!inquest.quorate()) {
    cause = accuse(finding, inquest, answering) + " cannot reach the other hosts";
    finding.advice = "Check the cable, adapter and switch on that side.";
  } else if (!silent.empty()) {
    cause = fmt::format("no answer from {}; the other ranks only wait", accuse(finding, inquest, silent));
    finding.advice = "Check that the host is up, that its link is active and that its rank is not stopped.";
  } else if (!inquest.breaks.empty()) {
    blame_breaks(finding, inquest, network);
  } else {
    cause = blame_paths(finding, inquest, network);
  }
  finding.evidence = inquest.breaks.empty() ? fmt::format("no progress for {:g} s in {}: {}",
                                                          inquest.timeout.count(), inquest.activity, cause)
                                            : describe_breaks(inquest) + (cause.empty() ? "" : "; " + cause);
  return finding;
}

}  // namespace fabricprobe
