#include "fabricprobe/topology/outage.hpp"

#include <algorithm>

#include "coll/names.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

/// Empty if nothing has that name.
std::vector<LinkId> links_named(const Fabric& fabric, const std::string& name) {
  std::vector<LinkId> links;
  if (const auto host = fabric.find_host(name)) {
    for (const EndpointId endpoint : fabric[*host].endpoints) links.push_back(fabric[endpoint].uplink);
    if (!links.empty()) return links;
  }
  for (const Node& node : fabric.nodes()) {
    if (coll::equal_ignoring_case(node.name, name)) std::ranges::copy(node.links, std::back_inserter(links));
    if (!coll::equal_ignoring_case(node.name, std::string_view(name).substr(0, node.name.size()))) continue;
    std::ranges::copy_if(node.links, std::back_inserter(links),
                         [&](LinkId link) { return coll::equal_ignoring_case(fabric.name(link), name); });
  }
  return links;
}

}  // namespace

Health health_after(const Fabric& fabric, const Outage& outage) {
  Health health(fabric.links().size(), 1);
  const auto impair = [&](const std::string& name, double share) {
    const std::vector<LinkId> links = links_named(fabric, name);
    for (const LinkId link : links)
      health[link] = health[reverse(link)] = std::min(health[link], static_cast<float>(share));
    return !links.empty();
  };
  for (const auto& [names, share] : outage) {
    if (impair(names, share)) continue;
    for (const std::string& name : expand_hostlist(names)) {
      if (impair(name, share)) continue;
      throw InputError(
          "--without: {} has no switch, cabled port, host or adapter '{}'. Its ports have names like {}",
          fabric.source(), excerpt(name), fabric.name(LinkId(0)));
    }
  }
  return health;
}

}  // namespace fabricprobe
