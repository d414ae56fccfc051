#pragma once

#include <vector>

#include "fabricprobe/predict/traffic.hpp"

namespace fabricprobe {

/// The load on every link while all flows of one round run together.
class RoundLoad {
 public:
  explicit RoundLoad(const Traffic& traffic);

  /// Replaces the load with that of another round.
  void load(int round);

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
  /// Whether the link needs longer than that.
  [[nodiscard]] bool hinders(LinkId link) const { return seconds(link) > unhindered_seconds_ * 1.001; }

 private:
  struct Load {
    double bytes = 0;
    int flows = 0;
  };

  const Traffic* traffic_;
  const Network* network_;
  Flows flows_;
  std::vector<Load> loads_;
  std::vector<LinkId> used_;
  double seconds_ = 0;
  double unhindered_seconds_ = 0;
};

/// The rounds that a lockstep analysis looks at: all, unless the schedule is past `max_lockstep_transfers`.
std::vector<int> lockstep_rounds(const Traffic& traffic);

inline constexpr double max_lockstep_transfers = 1U << 22U;

}  // namespace fabricprobe
