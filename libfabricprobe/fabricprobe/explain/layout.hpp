#pragma once

#include <cstddef>
#include <vector>

#include "fabricprobe/nccl/wiring.hpp"
#include "fabricprobe/network/network.hpp"

namespace fabricprobe::explain {

/// A job's rings or its trees, laid on a fabric's routes. NCCL pipelines small slices through all channels,
/// so every flow runs at once and all carry the same bytes. A flow's hosts are places in an order, so that
/// other orders can be tried.
class Layout {
 public:
  struct Crowd {
    LinkId link;
    double slowdown = 1;  ///< The link's time over that of the busiest adapter.
    std::vector<const nccl::Flow*> flows;
  };

  /// `hosts` are in the wiring's order, and its names for devices are looked up among their adapters.
  Layout(const Network& network, const nccl::Wiring& wiring, const std::vector<HostId>& hosts, bool trees);

  [[nodiscard]] std::size_t flows() const { return flows_.size(); }

  /// The links between switches that take longer than any adapter, worst first.
  [[nodiscard]] std::vector<Crowd> crowds(const std::vector<HostId>& order) const;
  /// The worst slowdown, or 1, and a little more for each crowded link so that a search sees every repair.
  [[nodiscard]] double cost(const std::vector<HostId>& order) const;

 private:
  void trace(const nccl::Flow& flow, const std::vector<HostId>& order, Route& route) const;
  [[nodiscard]] std::vector<Crowd> crowded_links(const std::vector<HostId>& order) const;

  const Network* network_;
  std::vector<nccl::Flow> flows_;  ///< Their devices are places among a host's endpoints.
};

/// An order of the same hosts that costs no more, found with a fixed amount of work.
std::vector<HostId> improve_order(const Network& network, const std::vector<Layout>& layouts,
                                  const std::vector<HostId>& hosts);

}  // namespace fabricprobe::explain
