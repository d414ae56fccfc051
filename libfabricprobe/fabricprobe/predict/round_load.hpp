#pragma once

#include <functional>
#include <vector>

#include "fabricprobe/predict/traffic.hpp"

namespace fabricprobe {

using RankPairs = std::vector<std::pair<coll::Rank, coll::Rank>>;

/// The load on every link while all flows of one round run together.
class RoundLoad {
 public:
  explicit RoundLoad(const Network& network) : network_(&network), loads_(network.fabric().links().size()) {}

  /// Replaces the load with that of the flows which `source` appends.
  void load(const std::function<void(Flows&)>& source);
  void load(const Traffic& traffic, int round) {
    load([&](Flows& flows) { traffic.append(round, flows); });
  }

  [[nodiscard]] const Flows& flows() const { return flows_; }
  /// The links that carry anything.
  [[nodiscard]] const std::vector<LinkId>& links() const { return used_; }
  [[nodiscard]] int flows_on(LinkId link) const { return loads_[link].flows; }
  /// How long the link needs to carry its load.
  [[nodiscard]] double seconds(LinkId link) const { return loads_[link].bytes / network_->capacity(link); }
  /// How long the flow's busiest link needs.
  [[nodiscard]] double seconds(const Flow& flow) const;
  /// How long the round's busiest link needs.
  [[nodiscard]] double seconds() const { return seconds_; }
  /// How long the round would take if only adapters of the usual rate held it back.
  [[nodiscard]] double unhindered_seconds() const { return unhindered_seconds_; }
  /// The link's time over that.
  [[nodiscard]] double slowdown(LinkId link) const { return seconds(link) / unhindered_seconds_; }
  /// How long the round takes with its delays, copies and sums, if its links need `link_seconds`.
  [[nodiscard]] double with_hosts(double link_seconds) const;
  /// The ranks of the flows that cross the link.
  [[nodiscard]] RankPairs pairs_on(LinkId link) const;
  /// Whether the link needs longer than the adapters.
  [[nodiscard]] bool hinders(LinkId link) const { return seconds(link) > unhindered_seconds_ * 1.001; }

 private:
  struct Load {
    double bytes = 0;
    int flows = 0;
  };

  const Network* network_;
  Flows flows_;
  std::vector<Load> loads_;
  std::vector<LinkId> used_;
  double seconds_ = 0;
  double unhindered_seconds_ = 0;
};

/// The rounds that a lockstep analysis looks at: all, unless the schedule is past `max_lockstep_transfers`.
std::vector<int> lockstep_rounds(const Traffic& traffic, double effort = 1);

inline constexpr double max_lockstep_transfers = 1U << 22U;

}  // namespace fabricprobe
