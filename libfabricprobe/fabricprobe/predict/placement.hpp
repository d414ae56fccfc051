#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "coll/index.hpp"
#include "fabricprobe/topology/fabric.hpp"

namespace fabricprobe {

inline constexpr int max_ranks = 1 << 20;

/// Which hosts run a collective, in rank order. Each has `per_node` consecutive ranks.
struct Placement {
  std::vector<HostId> hosts;
  int per_node = 1;

  [[nodiscard]] int ranks() const { return static_cast<int>(hosts.size()) * per_node; }
  [[nodiscard]] HostId host(coll::Rank rank) const { return hosts[rank / per_node]; }

  /// A host's ranks share its adapters in equal runs. With fewer ranks than adapters, they take the first.
  [[nodiscard]] EndpointId endpoint(const Fabric& fabric, coll::Rank rank) const {
    const std::vector<EndpointId>& own = fabric[host(rank)].endpoints;
    const std::size_t used = std::min<std::size_t>(own.size(), per_node);
    return own[rank % per_node * used / per_node];
  }
};

inline std::vector<std::string> host_names(const Fabric& fabric, const std::vector<HostId>& hosts) {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const HostId host : hosts) names.push_back(fabric[host].name);
  return names;
}

}  // namespace fabricprobe
