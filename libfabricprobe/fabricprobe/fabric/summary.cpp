#include "fabricprobe/fabric/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

Record leaf_record(const Network& network, NodeId leaf, const std::set<EndpointId>& shown) {
  const Fabric& fabric = network.fabric();
  std::vector<std::string> hosts;
  std::set<HostId> seen;
  double down_gbs = 0;
  for (const EndpointId id : fabric[leaf].endpoints) {
    down_gbs += fabric[fabric[id].uplink].rate.gbs;
    if (shown.contains(id) && seen.insert(fabric[id].host).second)
      hosts.push_back(fabric[fabric[id].host].name);
  }
  Record record{{"name", fabric[leaf].name}, {"hosts", hosts}, {"adapters", fabric[leaf].endpoints.size()}};
  int uplinks = 0;
  double up_gbs = 0;
  for (const LinkId link : fabric[leaf].links) {
    if (!fabric.joins_switches(link) || fabric[link].assumed) continue;
    ++uplinks;
    up_gbs += fabric[link].rate.gbs;
  }
  record["uplinks"] = uplinks;
  record["oversubscription"] = up_gbs > 0 && down_gbs > 0 ? Record(down_gbs / up_gbs) : Record();
  return record;
}

std::string describe_leaves(const Record& leaves) {
  std::size_t width = 4;
  for (const Record& leaf : leaves) width = std::max(width, leaf["name"].get<std::string>().size());
  std::string text = fmt::format("\n{:{}}  adapters  uplinks  down:up  hosts, by port\n", "leaf", width);
  for (const Record& leaf : leaves) {
    const Record& ratio = leaf["oversubscription"];
    text += fmt::format("{:{}}  {:8}  {:7}  {:>7}  {}\n", leaf["name"].get<std::string>(), width,
                        leaf["adapters"].get<int>(), leaf["uplinks"].get<int>(),
                        ratio.is_null() ? "-" : fmt::format("{:.2f}", ratio.get<double>()),
                        leaf["hosts"].empty() ? "-" : fold_hostlist(leaf["hosts"]));
  }
  return text;
}

}  // namespace

Record fabric_record(const Network& network, const std::vector<HostId>& only) {
  const Fabric& fabric = network.fabric();
  std::vector<int> levels;
  for (const Node& node : fabric.nodes()) {
    if (!node.is_switch() || node.assumed) continue;
    levels.resize(std::max<std::size_t>(levels.size(), node.level));
    ++levels[node.level - 1];
  }
  std::map<std::string, int> rates;
  int cables = 0;
  for (const LinkId link : ids<LinkId>(fabric.links())) {
    if (link > reverse(link) || fabric[link].assumed) continue;
    ++cables;
    ++rates[fabric[link].rate.name()];
  }
  std::set<EndpointId> shown;
  for (const HostId host : ids<HostId>(fabric.hosts())) {
    if (only.empty()) shown.insert(fabric[host].endpoints.begin(), fabric[host].endpoints.end());
  }
  for (const HostId host : only) shown.insert(fabric[host].endpoints.begin(), fabric[host].endpoints.end());
  Record leaves = Record::array();
  for (const NodeId leaf : fabric.leaves()) {
    Record record = leaf_record(network, leaf, shown);
    if (only.empty() || !record["hosts"].empty()) leaves.push_back(std::move(record));
  }

  const auto nodes = [&](bool assumed) {
    return std::ranges::count_if(fabric.nodes(),
                                 [&](const Node& n) { return n.is_switch() && n.assumed == assumed; });
  };
  return {{"kind", "fabric"},
          {"source", fabric.source()},
          {"hosts",
           std::ranges::count_if(fabric.hosts(), [](const Host& host) { return !host.endpoints.empty(); })},
          {"switches", nodes(/*assumed=*/false)},
          {"cables", cables},
          {"blocks", std::max<long>(0, nodes(/*assumed=*/true) - 1)},
          {"adapters", fabric.endpoints().size()},
          {"unnamed_adapters",
           std::ranges::count_if(fabric.endpoints(), [](const Endpoint& e) { return !e.host.valid(); })},
          {"switches_by_level", levels},
          {"cables_by_rate", rates},
          {"uplinks_assumed", std::ranges::any_of(fabric.links(), &Link::assumed)},
          {"routing", network.routing().label()},
          {"leaves", leaves}};
}

std::string describe_fabric(const Record& fabric) {
  std::vector<std::string> levels;
  for (const Record& count : fabric["switches_by_level"]) levels.push_back(count.dump());
  std::vector<std::string> rates;
  for (const auto& [rate, count] : fabric["cables_by_rate"].items())
    rates.push_back(fmt::format("{} at {}", count.dump(), rate));

  std::string text = fmt::format("topology  {}\nhosts     {}, with {}", fabric["source"].get<std::string>(),
                                 fabric["hosts"].dump(), counted(fabric["adapters"], "adapter port"));
  if (fabric["unnamed_adapters"] != 0)
    text += fmt::format(" ({} with no host name: see --node-name-map)", fabric["unnamed_adapters"].dump());
  text += fabric["blocks"] != 0 ? fmt::format("\nblocks    {}\n", fabric["blocks"].dump())
                                : fmt::format("\nswitches  {} (by level, from the edge up: {})\n",
                                              fabric["switches"].dump(), listed(levels));
  text += fmt::format("cables    {}{}\n", fabric["cables"].dump(),
                      rates.empty() ? "" : " (" + listed(rates, 12) + ")");
  if (fabric["uplinks_assumed"])
    text += "          the source gives no cable counts, so predictions assume enough uplinks not to block\n";
  return text + fmt::format("routes    {}\n", fabric["routing"].get<std::string>()) +
         describe_leaves(fabric["leaves"]);
}

}  // namespace fabricprobe
