#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "fabricprobe/topology/routing.hpp"

namespace fabricprobe {

/// Shortest paths, for when the forwarding tables are not at hand.
class AssumedRouting final : public Routing {
 public:
  /// `model` is not `tables`.
  AssumedRouting(const Fabric& fabric, RoutingModel model);

  [[nodiscard]] RoutingModel model() const override { return model_; }
  [[nodiscard]] std::string label() const override;
  Origin trace(EndpointId from, EndpointId to, Route& route) const override;
  void trace_connection(EndpointId from, EndpointId to, std::uint64_t hash, Route& route) const override;

  /// Completes a route that has come as far as a switch.
  void extend(EndpointId to, Route& route, std::optional<std::uint64_t> hash = {}) const;

 private:
  /// For one leaf: the links out of each switch that lead closer to it, by peer and then by port.
  struct Approaches {
    std::once_flag found;
    std::vector<std::uint32_t> begin;
    std::vector<LinkId> links;

    [[nodiscard]] std::span<const LinkId> from(NodeId node) const {
      return {links.data() + begin[node], links.data() + begin[node + 1]};
    }
  };

  /// The usual cabling from one level to the next.
  struct Tier {
    std::size_t uplinks = 1;
    std::size_t parallel = 1;  ///< To one parent.
  };

  [[nodiscard]] const Approaches& approaches(NodeId leaf) const;
  void find_approaches(NodeId leaf, Approaches& ways) const;
  [[nodiscard]] std::size_t selector(const Endpoint& to, int level) const;
  void follow_one(const Approaches& ways, const Endpoint& to, Route& route,
                  std::optional<std::uint64_t> hash) const;
  void follow_all(const Approaches& ways, const Endpoint& to, Route& route) const;

  const Fabric* fabric_;
  RoutingModel model_;
  std::vector<std::vector<LinkId>> switch_links_;  ///< Switches come first among a fabric's nodes.
  std::vector<Tier> tiers_;                        ///< By the lower level.
  std::vector<std::size_t> first_index_;           ///< By leaf: the fabric-wide number of its first endpoint.
  mutable std::vector<Approaches> approaches_;     ///< By leaf, filled on demand.
};

}  // namespace fabricprobe
