#include "fabricprobe/audit/checks.hpp"

#include <set>

#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/predict/placement.hpp"

namespace fabricprobe {

std::vector<std::string> hosts_below(const Fabric& fabric, NodeId node) {
  std::set<HostId> hosts;
  const auto add = [&](const Endpoint& endpoint) {
    if (endpoint.host.valid()) hosts.insert(endpoint.host);
  };
  if (!fabric[node].is_switch()) {
    for (const LinkId link : fabric[node].links) {
      for (const EndpointId id : fabric[fabric[link].to].endpoints) {
        if (fabric[id].uplink == link) add(fabric[id]);
      }
    }
  }
  std::set<NodeId> seen{node};
  for (std::vector<NodeId> stack{node}; !stack.empty();) {
    const Node& here = fabric[stack.back()];
    stack.pop_back();
    for (const EndpointId id : here.endpoints) add(fabric[id]);
    for (const LinkId link : here.links) {
      if (fabric.is_uplink(reverse(link)) && seen.insert(fabric[link].to).second)
        stack.push_back(fabric[link].to);
    }
  }
  return host_names(fabric, {hosts.begin(), hosts.end()});
}

Finding cable_finding(const Fabric& fabric, LinkId cable, Cause cause) {
  return {.cause = cause,
          .hosts = hosts_below(fabric, fabric[cable].from),
          .links = {fabric.name(cable), fabric.name(reverse(cable))},
          .evidence = fmt::format("{} <-> {}", fabric.name(cable), fabric.name(reverse(cable)))};
}

}  // namespace fabricprobe
