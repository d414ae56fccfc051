#include "fabricprobe/topology/fabric.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

std::vector<NodeId> switches_from_the_edge(const Fabric& fabric) {
  std::vector<NodeId> switches;
  for (const NodeId id : ids<NodeId>(fabric.nodes())) {
    if (fabric[id].is_switch()) switches.push_back(id);
  }
  std::ranges::stable_sort(switches, {}, [&](NodeId id) { return fabric[id].level; });
  return switches;
}

/// Names that a hostlist can hold.
class SlurmNames {
 public:
  std::string add(std::string name) {
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

 private:
  std::set<std::string> taken_;
};

/// `names` are by host.
std::vector<std::string> hosts_on(const Fabric& fabric, const std::vector<std::string>& names, NodeId leaf,
                                  bool first_adapter_only) {
  std::vector<std::string> hosts;
  std::set<HostId> seen;
  for (const EndpointId id : fabric[leaf].endpoints) {
    if (!fabric[id].host.valid()) continue;
    const Host& host = fabric[fabric[id].host];
    const auto place = std::ranges::find(host.endpoints, id);
    const bool wanted =
        place != host.endpoints.end() && (!first_adapter_only || place == host.endpoints.begin());
    if (wanted && seen.insert(fabric[id].host).second) hosts.push_back(names[fabric[id].host]);
  }
  return hosts;
}

std::vector<std::string> own_names(const Fabric& fabric) {
  std::vector<std::string> names;
  std::ranges::transform(fabric.hosts(), std::back_inserter(names), &Host::name);
  return names;
}

std::string quoted_for_dot(std::string_view text) {
  std::string quoted;
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c == '&' ? std::string("&amp;") : std::string(1, c);
  }
  return quoted;
}

}  // namespace

bool fits_topology_conf(const std::string& host) {
  return lower_case(host) != "all" && std::ranges::all_of(host, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
         });
}

std::string to_topology_conf(const Fabric& fabric) {
  std::string text = fmt::format("# From {}\n", printable(fabric.source()));
  const auto unnamed = std::ranges::count(fabric.endpoints(), HostId(), &Endpoint::host);
  if (fabric.hosts().empty()) {
    throw InputError("{} names no host, so Slurm would have no nodes: --node-name-map can name its {}",
                     fabric.source(), counted(unnamed, "unnamed adapter"));
  }
  if (unnamed > 0)
    text += fmt::format("# {} left out: see --node-name-map.\n",
                        counted(unnamed, "unnamed adapter is", "unnamed adapters are"));
  const std::vector<std::string> nodes = slurm_node_names(own_names(fabric), fabric.slurm_nodes());
  SlurmNames names;
  std::map<NodeId, std::string> written;
  for (const NodeId id : switches_from_the_edge(fabric)) {
    std::set<NodeId> below;
    for (const LinkId link : fabric[id].links) {
      if (written.contains(fabric[link].to) && fabric.is_uplink(reverse(link))) below.insert(fabric[link].to);
    }
    std::vector<std::string> children;
    for (const NodeId child : below) children.push_back(written[child]);
    std::vector<std::string> hosts;
    for (const std::string& host : hosts_on(fabric, nodes, id, /*first_adapter_only=*/true)) {
      if (fits_topology_conf(host)) {
        hosts.push_back(host);
      } else {
        text += fmt::format("# {} is left out: Slurm cannot have a node of that name.\n", printable(host));
      }
    }
    if (hosts.empty() && children.empty()) continue;

    // Slurm lets a switch have hosts or switches, so a spine's own hosts get a leaf to themselves.
    const std::string name = written[id] = names.add(fabric[id].name);
    if (!hosts.empty()) {
      const std::string leaf = children.empty() ? name : children.emplace_back(names.add(name + "-hosts"));
      text += fmt::format("SwitchName={} Nodes={}\n", leaf, fold_hostlist(hosts));
    }
    if (!children.empty()) text += fmt::format("SwitchName={} Switches={}\n", name, fold_hostlist(children));
  }
  return text;
}

std::string to_graphviz(const Fabric& fabric) {
  std::string text =
      "graph fabric {\n  rankdir=BT; ranksep=1.5;\n  node [shape=box, fontname=Helvetica];\n  edge "
      "[fontname=Helvetica, fontsize=9, color=gray50];\n";
  const std::vector<std::string> names = own_names(fabric);
  for (const NodeId id : switches_from_the_edge(fabric)) {
    const std::vector<std::string> hosts = hosts_on(fabric, names, id, /*first_adapter_only=*/false);
    const std::string hostlist = fold_hostlist(hosts);
    constexpr std::size_t longest = 24;
    const std::string below = hostlist.size() <= longest ? hostlist : counted(hosts.size(), "host");
    text += fmt::format("  s{} [label=\"{}{}{}\", tooltip=\"{}\"];\n", +id, quoted_for_dot(fabric[id].name),
                        hosts.empty() ? "" : "\\n", quoted_for_dot(below), quoted_for_dot(hostlist));

    std::map<std::pair<NodeId, std::string>, int> bundles;
    for (const LinkId link : fabric[id].links) {
      const bool sideways = fabric.joins_switches(link) &&
                            fabric[fabric[link].to].level == fabric[id].level && id < fabric[link].to;
      if (fabric.is_uplink(link) || sideways)
        bundles[{fabric[link].to, fabric[link].rate.name()}] += fabric[link].assumed ? 0 : 1;
    }
    for (const auto& [bundle, cables] : bundles) {
      text += fmt::format("  s{} -- s{} [penwidth={}, tooltip=\"{} at {}\"];\n", +id, +bundle.first,
                          std::clamp(cables, 1, 8), counted(cables, "cable"), bundle.second);
    }
  }
  return text + "}\n";
}

}  // namespace fabricprobe
