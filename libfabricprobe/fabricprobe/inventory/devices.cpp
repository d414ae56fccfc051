#include "fabricprobe/inventory/devices.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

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

RankBinding bind_rank(const HostInventory& host, int rank, CpuSet cpus) {
  std::ranges::sort(cpus);
  const std::vector<int> nodes = nodes_of(host, cpus);
  RankBinding binding{.rank = rank, .cpus = std::move(cpus)};
  if (nodes.size() == 1) binding.numa = nodes.front();
  return binding;
}

std::vector<Rail> best_rails(const HostInventory& host) {
  std::vector<Rail> rails;
  double fastest = 0;
  for (const HostAdapter& adapter : host.adapters) {
    for (const AdapterPort& port : adapter.ports) {
      if (!port.active() || adapter.management) continue;
      rails.push_back({&adapter, &port});
      fastest = std::max(fastest, port.rate_gbs);
    }
  }
  const auto merit = [&](const Rail& rail) {
    // The first two bridges are the root complex and its port.
    const bool feeds_a_gpu =
        rail.port->rate_gbs == fastest && std::ranges::any_of(host.gpus, [&](const HostDevice& gpu) {
          return shared_bridges(gpu, *rail.adapter) > 1;
        });
    return std::tuple(!rail.adapter->pcie.pci.empty(), feeds_a_gpu, rail.port->infiniband(),
                      rail.port->rate_gbs);
  };
  if (rails.empty()) return rails;
  const auto best = merit(std::ranges::max(rails, {}, merit));
  std::erase_if(rails, [&](const Rail& rail) { return merit(rail) < best; });
  return rails;
}

std::optional<int> gpu_beside(const HostInventory& host, const HostDevice& adapter,
                              const std::vector<std::string>& visible) {
  const auto cost = [&](const HostDevice* gpu) {
    return gpu == nullptr ? 0 : cost_between(host, *gpu, adapter);
  };
  const auto nearest =
      std::ranges::min_element(visible, {}, [&](const std::string& pci) { return cost(host.find_gpu(pci)); });
  const bool hidden = nearest == visible.end() || std::ranges::any_of(host.gpus, [&](const HostDevice& gpu) {
                        return cost(&gpu) < cost(host.find_gpu(*nearest));
                      });
  return hidden ? std::nullopt : std::optional<int>(nearest - visible.begin());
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
