#include "fabricprobe/inventory/devices.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "fabricprobe/inventory/cards.hpp"

namespace fabricprobe {
namespace {

/// For each rank, how far each device is. Less is nearer.
using Costs = std::vector<std::vector<int>>;

Distance between(const HostInventory& host, std::optional<int> a, std::optional<int> b) {
  if (!a || !b || a == b) return Distance::near;
  if (host.sockets == 1) return Distance::same_socket;
  const NumaNode* first = host.find_numa(a);
  const NumaNode* second = host.find_numa(b);
  if (first != nullptr && second != nullptr && first->socket && second->socket)
    return first->socket == second->socket ? Distance::same_socket : Distance::other_socket;
  // Firmware numbers the nodes socket by socket.
  const int per_socket = host.sockets > 0 ? std::max(1, host.numa_nodes / host.sockets) : 1;
  return *a / per_socket == *b / per_socket ? Distance::same_socket : Distance::other_socket;
}

std::vector<int> nodes_of(const HostInventory& host, const CpuSet& cpus) {
  std::vector<int> nodes;
  for (const NumaNode& node : host.numa) {
    if (std::ranges::any_of(cpus, [&](int cpu) { return std::ranges::binary_search(node.cpus, cpu); }))
      nodes.push_back(node.node);
  }
  return nodes;
}

/// Each bridge that two devices share keeps their traffic further from the processor.
int cost_between(const HostInventory& host, const HostDevice& gpu, const HostDevice& adapter) {
  return static_cast<int>(between(host, gpu.numa, adapter.numa)) - shared_bridges(gpu, adapter);
}

/// The ranks with the fewest nearest devices come first, so that the others can even out the load.
std::vector<std::size_t> choosiest_first(const Costs& costs) {
  std::vector<std::size_t> ranks(costs.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::stable_sort(ranks, {}, [&](std::size_t rank) {
    return std::ranges::count(costs[rank], std::ranges::min(costs[rank]));
  });
  return ranks;
}

/// The nearest device that is `allowed`, and of several the least loaded.
template <typename Allowed>
std::optional<std::size_t> nearest(const std::vector<int>& cost, const std::vector<std::size_t>& load,
                                   const Allowed& allowed) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < cost.size(); ++i) {
    if (allowed(i) && (!best || std::tie(cost[i], load[i]) < std::tie(cost[*best], load[*best]))) best = i;
  }
  return best;
}

/// One adapter of each card, in PCI order.
using Cards = std::map<std::string, const HostDevice*>;

/// Those of the rails. If GPUs are left over, also their like whose ports are down or slow: where PCI order
/// decides, one dead port would otherwise move every later rail to its neighbour's GPU.
Cards compute_cards(const HostInventory& host) {
  Cards rails;
  Cards alike;
  for (const Rail& rail : best_rails(host)) {
    rails.emplace(card_of(*rail.adapter), rail.adapter);
    for (const HostAdapter* other : cabled_adapters(host)) {
      if (other->model == rail.adapter->model && other->board == rail.adapter->board && !other->management)
        alike.emplace(card_of(*other), other);
    }
  }
  return alike.size() <= host.gpus.size() ? alike : rails;
}

/// Gives each card a GPU. GPUs that are not visible take part too, so that all ranks of a host agree on the
/// pairs.
class GpuPairing {
 public:
  GpuPairing(const HostInventory& host, const Cards& cards, const std::vector<std::string>& visible)
      : host_(&host), gpus_(host.gpus), cards_(cards.size()) {
    for (const std::string& pci : visible) {
      visible_.insert(pci_address(pci));
      if (host.find_gpu(pci) == nullptr) gpus_.push_back({.pcie = {.pci = pci_address(pci)}});
    }
    if (gpus_.empty()) return;
    // A card takes a further GPU only once the cards that are nearest to that one have been served.
    for (const bool only_nearest : {true, false}) {
      for (const auto& [card, adapter] : cards) {
        if (!pairs_.contains(card)) choose(card, *adapter, only_nearest);
      }
    }
  }

  /// Its PCI address, or nothing.
  [[nodiscard]] std::string gpu_of(const std::string& card) const {
    return pairs_.contains(card) ? pairs_.at(card) : "";
  }

 private:
  /// Less is better. Where GPUs outnumber the cards, visible ones come first, and then every second or
  /// fourth, since neighbours are likely to share a hidden switch.
  [[nodiscard]] auto preference(std::size_t place, const HostDevice& adapter) const {
    const HostDevice& gpu = gpus_[place];
    const bool hidden = gpus_.size() > cards_ && !visible_.contains(gpu.pcie.pci);
    const std::size_t stride = std::max<std::size_t>(1, gpus_.size() / cards_);
    return std::tuple(cost_between(*host_, gpu, adapter), load_of(gpu), hidden, place % stride);
  }

  [[nodiscard]] std::size_t load_of(const HostDevice& gpu) const {
    return std::ranges::count(pairs_ | std::views::values, gpu.pcie.pci);
  }

  /// GPUDirect through the processor would make a healthy adapter look slow. So a card stays with a GPU
  /// behind its own switch even if it must share that one, and never moves to another socket for a free one.
  void choose(const std::string& card, const HostDevice& adapter, bool only_nearest) {
    const auto cost = [&](const HostDevice& gpu) { return cost_between(*host_, gpu, adapter); };
    const int least_cost = cost(*std::ranges::min_element(gpus_, {}, cost));
    const std::size_t share = (cards_ + gpus_.size() - 1) / gpus_.size();
    std::vector<std::size_t> allowed;
    for (std::size_t place = 0; place < gpus_.size(); ++place) {
      const HostDevice& gpu = gpus_[place];
      const bool same_socket = between(*host_, gpu.numa, adapter.numa) != Distance::other_socket;
      const bool near_enough = cost(gpu) == least_cost || (!only_nearest && same_socket);
      const bool has_room = load_of(gpu) < share || (!only_nearest && share_a_switch(gpu, adapter));
      if (near_enough && has_room) allowed.push_back(place);
    }
    if (allowed.empty()) return;
    const std::size_t best =
        std::ranges::min(allowed, {}, [&](std::size_t place) { return preference(place, adapter); });
    pairs_[card] = gpus_[best].pcie.pci;
  }

  const HostInventory* host_;
  std::vector<HostDevice> gpus_;
  std::size_t cards_;
  std::set<std::string> visible_;
  std::map<std::string, std::string> pairs_;  ///< By card.
};

}  // namespace

Distance distance(const HostInventory& host, const RankBinding& rank, const HostDevice& device) {
  const std::vector<int> nodes = nodes_of(host, rank.cpus);
  if (nodes.empty()) return between(host, rank.numa, device.numa);
  Distance least = Distance::other_socket;
  for (const int node : nodes) least = std::min(least, between(host, node, device.numa));
  return least;
}

int shared_bridges(const HostDevice& a, const HostDevice& b) {
  return static_cast<int>(std::ranges::mismatch(a.bridges, b.bridges).in1 - a.bridges.begin());
}

bool share_a_switch(const HostDevice& a, const HostDevice& b) {
  // The first two bridges are the root complex and its port.
  return shared_bridges(a, b) > 1;
}

std::optional<int> gpu_beside(const HostInventory& host, const HostDevice& adapter,
                              const std::vector<std::string>& visible) {
  const HostAdapter* own = host.find_adapter(adapter.name);
  const std::string card = own != nullptr ? card_of(*own) : adapter.name;
  Cards cards = compute_cards(host);
  // A card for storage is never tested along with the rails, so it takes no GPU from them.
  if (!cards.contains(card)) cards = {{card, &adapter}};
  const std::string gpu = GpuPairing(host, cards, visible).gpu_of(card);
  const auto found = std::ranges::find(visible, gpu, pci_address);
  return gpu.empty() || found == visible.end() ? std::nullopt : std::optional<int>(found - visible.begin());
}

RankBinding bind_rank(const HostInventory& host, int rank, CpuSet cpus) {
  std::ranges::sort(cpus);
  const std::vector<int> nodes = nodes_of(host, cpus);
  RankBinding binding{.rank = rank, .cpus = std::move(cpus)};
  if (nodes.size() == 1) binding.numa = nodes.front();
  return binding;
}

void choose_gpus(HostInventory& host, const std::vector<std::string>& visible) {
  if (visible.empty()) return;
  Costs costs;
  for (const RankBinding& rank : host.ranks) {
    std::vector<int>& cost = costs.emplace_back();
    for (const std::string& pci : visible) {
      const HostDevice* gpu = host.find_gpu(pci);
      cost.push_back(static_cast<int>(gpu == nullptr ? Distance::near : distance(host, rank, *gpu)));
    }
  }

  const std::size_t share = host.ranks.size() / visible.size();
  std::size_t spare = host.ranks.size() % visible.size();
  std::vector<std::size_t> load(visible.size());
  std::vector<std::size_t> waiting = choosiest_first(costs);
  // A rank takes a far GPU only once the ranks near that GPU have been served.
  for (const Distance reach : {Distance::near, Distance::same_socket, Distance::other_socket}) {
    for (const std::size_t rank : std::exchange(waiting, {})) {
      const auto gpu = nearest(costs[rank], load, [&](std::size_t i) {
        return costs[rank][i] <= static_cast<int>(reach) && load[i] < share + (spare > 0 ? 1 : 0);
      });
      if (!gpu) {
        waiting.push_back(rank);
        continue;
      }
      if (++load[*gpu] > share) --spare;
      host.ranks[rank].gpu = visible[*gpu];
    }
  }
}

void choose_adapters(HostInventory& host) {
  const std::vector<Rail> rails = best_rails(host);
  if (rails.empty()) return;
  Costs costs;
  for (const RankBinding& rank : host.ranks) {
    const HostDevice* gpu = host.find_gpu(rank.gpu);
    // The CPUs decide only between adapters that are equally near the GPU.
    constexpr int gpu_weight = static_cast<int>(Distance::other_socket) + 1;
    std::vector<int>& cost = costs.emplace_back();
    for (const Rail& rail : rails) {
      cost.push_back((gpu == nullptr ? 0 : gpu_weight * cost_between(host, *gpu, *rail.adapter)) +
                     static_cast<int>(distance(host, rank, *rail.adapter)));
    }
  }

  std::vector<std::size_t> load(rails.size());
  for (const std::size_t rank : choosiest_first(costs)) {
    const std::size_t rail = *nearest(costs[rank], load, [](std::size_t /*rail*/) { return true; });
    ++load[rail];
    host.ranks[rank].adapter = rails[rail].adapter->name;
    host.ranks[rank].port = rails[rail].port->port;
  }
}

}  // namespace fabricprobe
