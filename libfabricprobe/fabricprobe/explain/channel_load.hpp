#pragma once

#include <vector>

#include "fabricprobe/journal/wiring.hpp"
#include "fabricprobe/predict/round_load.hpp"

namespace fabricprobe::explain {

/// A log's rings or its trees, laid on a fabric's routes. NCCL pipelines small slices through all channels,
/// so every flow runs at once and all carry the same bytes: to the predictor they are one round, whose ranks
/// are places in an order of the hosts.
class ChannelLoad {
 public:
  /// `hosts` are in the order of `logged`, whose devices are looked up among their adapters. Flows on another
  /// network are left out. Unless they are `from_log`, their devices are places among a host's adapters.
  ChannelLoad(const Network& network, const std::vector<nccl::ChannelFlow>& flows,
              const std::vector<nccl::HostWiring>& logged, const std::vector<HostId>& hosts, bool from_log);

  /// What follows is about this order.
  const ChannelLoad& place(const std::vector<HostId>& order);

  [[nodiscard]] std::size_t flows() const { return flows_; }
  /// Whether the log and the topology leave open which cable some flow takes.
  [[nodiscard]] bool guessed() const { return guessed_; }
  [[nodiscard]] const RoundLoad& links() const { return load_; }
  [[nodiscard]] bool leaves_a_leaf() const;
  /// The links between switches that take longer than any adapter, worst first.
  [[nodiscard]] const std::vector<LinkId>& crowded() const { return crowded_; }
  [[nodiscard]] double worst() const { return crowded_.empty() ? 1 : load_.slowdown(crowded_[0]); }
  /// By how much the worst exceeds 1, and a little more for each crowded link so that a search sees every
  /// repair.
  [[nodiscard]] double excess() const;

 private:
  /// A flow's part through one port at each end. Its devices are places among a host's endpoints.
  struct Strand {
    nccl::ChannelFlow flow;
    double part = 1;
  };

  const Network* network_;
  std::vector<Strand> strands_;
  std::size_t flows_ = 0;
  bool guessed_ = false;
  RoundLoad load_;
  std::vector<LinkId> crowded_;
};

}  // namespace fabricprobe::explain
