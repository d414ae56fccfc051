#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "fabricprobe/predict/traffic.hpp"

namespace fabricprobe {

using FlowId = coll::Index<struct FlowTag>;

/// Max-min fair rates for flows that come and go.
///
/// A link is contended if its flows, each at the rate it would have alone, would overload it. No other link
/// can limit anything, so a change spreads only along contended links, and `solve` visits no more than that.
class FairShare {
 public:
  FairShare(const Network& network, const Flows& flows);

  /// Until the next `solve`, the flow has an equal share of its busiest link.
  void add(FlowId flow);
  void remove(FlowId flow);

  /// Bytes per second.
  [[nodiscard]] double rate(FlowId flow) const { return shares_[flow].rate; }

  /// Makes all rates exact, and returns the flows whose rates may have changed.
  std::span<const FlowId> solve();

  /// How many hops all calls of `solve` have visited.
  [[nodiscard]] std::size_t work() const { return work_; }

 private:
  struct Share {
    std::span<const Hop> route;
    double alone = 0;
    double rate = 0;
    bool unsettled = false;
  };
  struct Sharing {
    std::vector<FlowId> flows;
    double demand = 0;          ///< With every flow at the rate it has alone.
    double weight = 0;          ///< The sum of the flows' shares of their routes.
    double spare_capacity = 0;  ///< While solving: what the settled flows have left.
    double open_weight = 0;     ///< While solving: the weight of the others.
  };

  [[nodiscard]] std::span<const Hop> route(FlowId flow) const { return shares_[flow].route; }
  [[nodiscard]] bool contended(LinkId link) const { return contended_[link]; }
  void load(const Hop& hop, double alone, double sign);
  void queue_if_contended(LinkId link);
  void gather_affected();
  void settle(FlowId flow, double rate);

  const Network* network_;
  const Flows* flows_;
  std::vector<Share> shares_;
  std::vector<Sharing> links_;
  /// By link, and apart from `links_` so that they stay in the cache on the largest fabrics.
  std::vector<bool> contended_;
  std::vector<bool> queued_;
  std::vector<LinkId> queue_;
  std::vector<FlowId> affected_;
  std::vector<std::pair<double, LinkId>> levels_;
  std::size_t work_ = 0;
};

}  // namespace fabricprobe
