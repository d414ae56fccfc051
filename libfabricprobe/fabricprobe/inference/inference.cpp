#include "fabricprobe/inference/inference.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "coll/names.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

std::vector<PairCost> readings_of(const PairTable& table) {
  std::vector<PairCost> readings;
  for (int from = 0; from < std::ssize(table.hosts); ++from) {
    for (int to = 0; to < std::ssize(table.hosts); ++to) {
      if (const std::optional<double> speed = table.speed(from, to))
        readings.push_back({from, to, static_cast<float>(-std::log(*speed))});
    }
  }
  return readings;
}

/// Empty if two are as common.
std::optional<int> majority_of(const Tally<int>& tally) {
  const std::size_t most = tally.counts().at(tally.commonest());
  const auto rivals = std::ranges::count(tally.counts(), most, &std::pair<const int, std::size_t>::second);
  return rivals == 1 ? std::optional(tally.commonest()) : std::nullopt;
}

}  // namespace

const char* Inference::certainty() const {
  if (!grouping.has_structure()) return "none";
  return grouping.is_plain() && 10 * grouping.unplaced.size() <= hosts.size() ? "high" : "low";
}

std::vector<std::string> Inference::names_of(const std::vector<int>& places) const {
  std::vector<std::string> names(places.size());
  std::ranges::transform(places, names.begin(), [&](int host) { return hosts[host]; });
  return names;
}

Source Inference::topology_conf() const {
  for (const std::string& host : hosts) {
    if (!fits_topology_conf(host))
      throw InputError("'{}' cannot be the name of a node in topology.conf", excerpt(host));
  }
  std::string text = grouping.has_structure()
                         ? fmt::format("# Inferred from {}, with {} certainty.\n", method, certainty())
                         : "# Timings showed no structure, so one switch stands for whatever there is.\n";
  if (routing)
    text += fmt::format("# fabricprobe: routing={}{}\n", coll::name(*routing),
                        uplinks ? fmt::format(" uplinks={}", *uplinks) : "");
  std::vector<std::string> highest;
  const auto add = [&](const char* kind, std::size_t number, const char* key,
                       const std::vector<std::string>& below) {
    text += fmt::format("SwitchName={} {}={}\n", highest.emplace_back(fmt::format("{}{}", kind, number)), key,
                        fold_hostlist(below));
  };
  for (std::size_t i = 0; i < grouping.groups.size(); ++i)
    add("leaf", i, "Nodes", names_of(grouping.groups[i]));
  const std::vector<std::string> leaves = grouping.above.empty() ? highest : std::exchange(highest, {});
  for (std::size_t i = 0; i < grouping.above.size(); ++i) {
    std::vector<std::string> below;
    for (const int leaf : grouping.above[i]) below.push_back(leaves[leaf]);
    add("pod", i, "Switches", below);
  }
  for (std::size_t i = 0; i < grouping.unplaced.size(); ++i)
    add("unplaced", i, "Nodes", {hosts[grouping.unplaced[i]]});
  if (highest.size() > 1) text += fmt::format("SwitchName=top Switches={}\n", fold_hostlist(highest));
  return {"inferred from timings", text};
}

Inference infer_from(const PairTable& table) {
  return {table.hosts, find_groups(static_cast<int>(table.hosts.size()), readings_of(table)),
          std::string(coll::name(table.values))};
}

std::vector<Finding> find_slow_hosts(const PairTable& table, const Inference& inference) {
  const bool latency = table.values == PairValues::latency;
  const auto hosts = static_cast<int>(table.hosts.size());
  const std::vector<int> group = inference.grouping.group_of(hosts);
  std::vector<PairCost> readings = readings_of(table);
  const std::vector<double> slowness = slowness_of_hosts(hosts, readings, inference.grouping);
  std::erase_if(readings,
                [&](const PairCost& pair) { return group[pair.a] < 0 || group[pair.a] != group[pair.b]; });
  const std::vector<double> at_home = slowness_of_hosts(hosts, readings, inference.grouping);
  std::vector<Finding> findings;
  for (std::size_t host = 0; host < slowness.size(); ++host) {
    // A host may be alone on its switch, and a longer way costs more latency than bandwidth.
    if (slowness[host] < (latency ? 2 : 1.5)) continue;
    findings.push_back({.cause = "slow-host",
                        .hosts = {table.hosts[host]},
                        .evidence = latency
                                        ? fmt::format("the usual pair of {} takes {} times as long as others",
                                                      table.hosts[host], format_figure(slowness[host]))
                                        : fmt::format("the usual pair of {} gets {:.0f}% of what others do",
                                                      table.hosts[host], 100 / slowness[host]),
                        .advice = "A cable that serves only this host would look the same, and so would "
                                  "other traffic at the time. fabric-isolate retests.",
                        .metric = inference.method,
                        .proven = false,
                        .details = {{"slowness", slowness[host]}}});
    if (group[host] < 0 || at_home[host] > 1.1) continue;
    findings.back().evidence += ", though within its own group it does as well as they";
    findings.back().advice =
        "So do not drain it: the likelier cause is a link that the routes to it share. fabric-isolate with "
        "--routes names that.";
  }
  return findings;
}

/// Timings may show only a level above the leaves, so several leaves in one group contradict nothing.
std::optional<Finding> find_misplaced(const Inference& inference, const Fabric& stated) {
  const std::vector<int> group = inference.grouping.group_of(inference.hosts.size());
  std::map<int, NodeId> leaf_of;
  std::map<NodeId, Tally<int>> groups_of_leaf;
  std::map<int, Tally<int>> leaves_of_group;
  for (int host = 0; host < std::ssize(group); ++host) {
    const auto known = stated.find_host(inference.hosts[host]);
    if (group[host] < 0 || !known || stated[*known].endpoints.empty()) continue;
    const NodeId leaf = leaf_of[host] = stated[stated[*known].endpoints.front()].leaf;
    groups_of_leaf[leaf].add(group[host]);
    leaves_of_group[group[host]].add(leaf);
  }

  Finding finding{.cause = "misplaced-host"};
  std::vector<std::string> moves;
  for (const auto& [host, leaf] : leaf_of) {
    if (majority_of(groups_of_leaf[leaf]) == group[host]) continue;
    const std::string& name = finding.hosts.emplace_back(inference.hosts[host]);
    const std::optional<int> home = majority_of(leaves_of_group[group[host]]);
    moves.push_back(home && *home != leaf
                        ? fmt::format("{} is listed under {} but does best with the hosts of {}", name,
                                      stated[leaf].name, stated[NodeId(*home)].name)
                        : fmt::format("{} is apart from others of {}", name, stated[leaf].name));
  }
  if (moves.empty()) return std::nullopt;
  finding.evidence = fmt::format("{} does not fit the timings: {}", stated.source(), listed(moves, 4));
  // Only plain timings may fail a file.
  if (inference.certainty() != std::string_view("high")) finding.cause = "doubtful-topology";
  finding.level = finding.cause->level;
  finding.advice = finding.cause->advice;
  return finding;
}

}  // namespace fabricprobe
