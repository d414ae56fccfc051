#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "coll/index.hpp"
#include "fabricprobe/topology/network.hpp"

namespace fabricprobe {

inline constexpr int max_ranks = 1 << 20;

/// Which hosts run a collective, in rank order. Each has `per_node` consecutive ranks.
struct Placement {
  std::vector<HostId> hosts;
  int per_node = 1;

  [[nodiscard]] int ranks() const { return static_cast<int>(hosts.size()) * per_node; }
  [[nodiscard]] HostId host(coll::Rank rank) const { return hosts[rank / per_node]; }

  /// Those over which a rank spreads its traffic evenly.
  [[nodiscard]] std::span<const EndpointId> endpoints(const Network& network, coll::Rank rank) const {
    return network.endpoints(host(rank), rank % per_node, per_node);
  }
  [[nodiscard]] EndpointId endpoint(const Network& network, coll::Rank rank) const {
    return endpoints(network, rank).front();
  }
};

inline std::vector<std::string> host_names(const Fabric& fabric, const std::vector<HostId>& hosts) {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const HostId host : hosts) names.push_back(fabric[host].name);
  return names;
}

}  // namespace fabricprobe
