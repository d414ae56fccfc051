// Tells the ports that carry a job's traffic from those for storage and management.
#include <algorithm>
#include <set>
#include <tuple>

#include "fabricprobe/inventory/cards.hpp"
#include "fabricprobe/inventory/devices.hpp"

namespace fabricprobe {
namespace {

/// Ranks the ports of one host.
class PortMerits {
 public:
  explicit PortMerits(const HostInventory& host) : host_(&host) {
    for (const HostAdapter* adapter : cabled_adapters(host)) {
      if (adapter->management) continue;
      for (const AdapterPort& port : adapter->ports) {
        ports_.push_back({adapter, &port});
        if (port.active()) fastest_gbs_ = std::max(fastest_gbs_, port.rate_gbs);
      }
    }
  }

  [[nodiscard]] const std::vector<Rail>& ports() const { return ports_; }

  /// Greater is better, and each member counts only where those before it are equal.
  [[nodiscard]] auto of(const Rail& rail) const {
    const bool hardware = !rail.adapter->pcie.pci.empty();
    return std::tuple(hardware, feeds_a_gpu(rail), gbs_for_gpus(rail), rail.port->infiniband(),
                      rail.port->rate_gbs, matches_the_gpus(rail));
  }

 private:
  static auto make_of(const Rail& rail) {
    return std::tuple(rail.adapter->model, rail.adapter->board, rail.port->link_layer);
  }
  using Makes = std::set<std::tuple<std::string, std::string, std::string>>;

  /// Cards whose ports are down or slow count too, so that a fault does not change which kind is chosen.
  [[nodiscard]] std::size_t count_cards(const Makes& makes) const {
    std::set<std::string> cards;
    for (const Rail& other : ports_) {
      if (makes.contains(make_of(other))) cards.insert(card_of(*other.adapter));
    }
    return cards.size();
  }

  [[nodiscard]] bool feeds_a_gpu(const Rail& rail) const {
    return rail.port->rate_gbs == fastest_gbs_ &&
           std::ranges::any_of(host_->gpus,
                               [&](const HostDevice& gpu) { return share_a_switch(gpu, *rail.adapter); });
  }

  /// What the cards of this link layer and rate can carry for the GPUs, with at most one card for each. Grace
  /// and virtual machines show no shared switch, but there too the compute network is the one that gives GPUs
  /// the most.
  [[nodiscard]] double gbs_for_gpus(const Rail& rail) const {
    Makes makes;
    for (const Rail& other : ports_) {
      if (other.port->link_layer == rail.port->link_layer && other.port->rate_gbs == rail.port->rate_gbs)
        makes.insert(make_of(other));
    }
    return rail.port->rate_gbs * static_cast<double>(std::min(count_cards(makes), host_->gpus.size()));
  }

  /// If each GPU has a card of one make, then further cards of the same rate are for something else.
  [[nodiscard]] bool matches_the_gpus(const Rail& rail) const {
    return !host_->gpus.empty() && count_cards({make_of(rail)}) % host_->gpus.size() == 0;
  }

  const HostInventory* host_;
  std::vector<Rail> ports_;
  double fastest_gbs_ = 0;
};

}  // namespace

std::vector<Rail> best_rails(const HostInventory& host) {
  const PortMerits merits(host);
  std::vector<Rail> rails;
  decltype(merits.of({})) best;
  for (const Rail& rail : merits.ports()) {
    if (!rail.port->active()) continue;
    const auto merit = merits.of(rail);
    if (rails.empty() || merit > best) {
      rails.clear();
      best = merit;
    }
    if (merit == best) rails.push_back(rail);
  }
  return rails;
}

bool is_extra_port(const HostInventory& host, const HostAdapter& adapter, const AdapterPort& port) {
  // With one or two GPUs, the numbers would too often agree by chance.
  constexpr std::size_t fewest_gpus = 4;
  if (host.gpus.size() < fewest_gpus) return false;
  if (std::ranges::any_of(host.gpus, [&](const HostDevice& gpu) { return share_a_switch(gpu, adapter); }))
    return false;
  const std::vector<Rail> rails = best_rails(host);
  return rails.size() == host.gpus.size() && std::ranges::count(rails, &port, &Rail::port) == 0;
}

}  // namespace fabricprobe
