#include "fabricprobe/analysis/hang.hpp"

#include <algorithm>
#include <set>

#include "fabricprobe/analysis/blame.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

using coll::WorldRank;
using WorldPairs = std::vector<std::pair<WorldRank, WorldRank>>;

std::string who(const HangState& state, WorldRank rank) {
  const std::string& host = state.hosts[rank];
  return host.empty() ? fmt::format("rank {}", +rank) : fmt::format("{} (rank {})", host, +rank);
}

/// Adds the ranks' hosts to the finding, and lists the ranks.
std::string accuse(Finding& finding, const HangState& state, const std::vector<WorldRank>& ranks) {
  std::vector<std::string> names;
  std::set<std::string> hosts;
  for (const WorldRank rank : ranks) {
    names.push_back(who(state, rank));

    const std::string& host = state.hosts[rank];
    if (!host.empty() && hosts.insert(host).second) finding.hosts.push_back(host);
  }
  finding.details.set("ranks", std::vector<int>(ranks.begin(), ranks.end()));
  return listed(names);
}

/// Both ends of the cables between switches that a call and its answer cross.
std::vector<std::string> cables_between(const Network& network, const std::string& a, const std::string& b) {
  const Fabric& fabric = network.fabric();
  const std::vector<HostId> hosts = fabric.resolve({a, b});
  std::set<std::string> ends;
  Route route;
  for (const int from : {0, 1}) {
    if (hosts[0] != hosts[1])
      network.routing().trace(fabric[hosts[from]].endpoints[0], fabric[hosts[1 - from]].endpoints[0], route);
    for (const Hop& hop : route) {
      if (fabric.joins_switches(hop.link))
        ends.insert({fabric.name(hop.link), fabric.name(reverse(hop.link))});
    }
  }
  return {ends.begin(), ends.end()};
}

/// Both ends of the cables that would explain every broken pair, given the calls that were answered.
std::vector<std::string> suspect_cables(const HangState& state, const WorldPairs& broken,
                                        const Network& network) {
  std::vector<PathOutcome> paths;
  const auto add = [&](WorldRank a, WorldRank b, bool bad) {
    paths.push_back({cables_between(network, state.hosts[a], state.hosts[b]), bad});
  };
  try {
    for (const auto& [a, b] : broken) add(a, b, /*bad=*/true);
    for (const RollCall& call : state.calls) {
      for (const WorldRank rank : ids<WorldRank>(call.answered)) {
        if (call.answered[rank]) add(call.caller, rank, /*bad=*/false);
      }
    }
  } catch (const std::runtime_error&) {
    return {};  // The topology lacks a host or a route, and the hang must be reported all the same.
  }
  return sole_causes(paths);
}

/// Follows each rank's wait to where it ends: a rank that waits for nobody, or a cycle. Returns the last
/// waits.
WorldPairs last_waits(const std::vector<WorldRank>& waits_for) {
  WorldPairs last;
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

std::string list_pairs(const HangState& state, const WorldPairs& pairs, const char* verb) {
  std::vector<std::string> phrases;
  for (const auto& [a, b] : pairs)
    phrases.push_back(fmt::format("{} {} {}", who(state, a), verb, who(state, b)));
  return listed(phrases, 3);
}

/// For when every rank is alive and can be reached from somewhere.
std::string blame_paths(Finding& finding, const HangState& state, const Network* network) {
  WorldPairs broken;
  for (const RollCall& call : state.calls) {
    for (const WorldRank rank : ids<WorldRank>(call.answered)) {
      if (!call.answered[rank]) broken.emplace_back(call.caller, rank);
    }
  }
  if (!broken.empty()) {
    if (network != nullptr) finding.links = suspect_cables(state, broken, *network);
    finding.advice = finding.links.empty()
                         ? "Check the cables between their switches: with --topology they are named."
                         : fmt::format("Check the cable at {}.", listed(finding.links));
    return "every host is alive, but " + list_pairs(state, broken, "cannot reach");
  }

  const WorldPairs last = last_waits(state.waits_for);
  std::set<WorldRank> awaited;
  for (const auto& [waiter, peer] : last) awaited.insert(peer);
  accuse(finding, state, {awaited.begin(), awaited.end()});
  if (network != nullptr && !last.empty()) finding.links = suspect_cables(state, last, *network);
  finding.advice =
      "If one transfer can take that long, raise --timeout or lower --segment; otherwise check the path "
      "between them.";
  return "every rank answers" +
         (last.empty() ? "" : ", and the waits end where " + list_pairs(state, last, "waits for"));
}

/// For when MPI reaches every rank, but the transport does not. A host that is in every break is the cause.
void blame_breaks(Finding& finding, const HangState& state, const Network* network) {
  WorldPairs broken;
  std::set<WorldRank> ends;
  std::vector<PathOutcome> paths;
  for (const Break& link : state.breaks) {
    broken.emplace_back(link.from, link.to);
    ends.insert({link.from, link.to});
    const std::set<std::string> hosts{state.hosts[link.from], state.hosts[link.to]};
    paths.push_back({{hosts.begin(), hosts.end()}, /*bad=*/true});
  }
  const std::vector<std::string> common = sole_causes(paths);
  std::erase_if(ends, [&](WorldRank rank) { return std::ranges::count(common, state.hosts[rank]) == 0; });
  accuse(finding, state, {ends.begin(), ends.end()});
  // The calls that were answered may have taken another network, so they clear no cable.
  if (network != nullptr) finding.links = suspect_cables({.hosts = state.hosts}, broken, *network);
  finding.advice = finding.hosts.empty()
                       ? "Check the switches between these hosts: no host has a part in all the failures."
                       : "Check the ports' state and error counters (`fabricprobe host`), and their cables.";
  if (!finding.links.empty()) finding.advice += fmt::format(" The routes cross {}.", listed(finding.links));
}

std::string describe_breaks(const HangState& state) {
  const Break& first = state.breaks.front();
  const std::size_t others = state.breaks.size() - 1;
  return fmt::format("{} lost its connection to {} in {}: {}{}", who(state, first.from), who(state, first.to),
                     state.activity, first.cause,
                     others == 0 ? "" : fmt::format("; {} failed too", counted(others, "other connection")));
}

}  // namespace

bool HangState::heard(WorldRank rank) const {
  return vouched.contains(rank) ||
         std::ranges::any_of(calls, [&](const RollCall& call) { return call.answered[rank]; });
}

bool HangState::heard_from_most() const {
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

Finding diagnose_hang(const HangState& state, const Network* network) {
  Finding finding{.cause = "hang", .point = state.activity, .details = {{"ranks", std::vector<int>()}}};
  std::vector<WorldRank> silent;
  std::vector<WorldRank> answering;
  for (const WorldRank rank : ids<WorldRank>(state.hosts))
    (state.heard(rank) ? answering : silent).push_back(rank);

  std::string cause;
  if (state.calls.empty()) {
    cause =
        "a call into the MPI library, NCCL or a driver has not returned, and ranks cannot be questioned "
        "there";
    finding.advice =
        "If it was --algo mpi or nccl, one of our own algorithms will name the host. Otherwise check that "
        "every rank has started.";
  } else if (!state.heard_from_most()) {
    cause = accuse(finding, state, answering) + " cannot reach the other hosts";
    finding.advice = "Check the cable, adapter and switch on that side.";
  } else if (!silent.empty()) {
    cause = fmt::format("no answer from {}; the other ranks only wait", accuse(finding, state, silent));

  } else if (!state.breaks.empty()) {
    blame_breaks(finding, state, network);
  } else {
    cause = blame_paths(finding, state, network);
  }
  finding.evidence = state.breaks.empty() ? fmt::format("no progress for {:g} s in {}: {}",
                                                        state.timeout.count(), state.activity, cause)
                                          : describe_breaks(state) + (cause.empty() ? "" : "; " + cause);
  return finding;
}

}  // namespace fabricprobe
