#include "fabricprobe/job/allocation.hpp"

#include <algorithm>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/order/orders.hpp"

namespace fabricprobe {

Allocation::Allocation(const JobRequest& request, const Cluster* cluster, const Notify& notify)
    : pool_(request.pool.read()) {
  NetworkSource source = request.network;
  if (cluster != nullptr) {
    rank_map_.emplace(cluster->ranks());
    crowding_ = find_crowding(cluster->ranks());
    source.slurm_addresses = rank_map_->slurm_addresses();
    if (source.topology.empty() && !source.slurm_addresses.empty()) source.topology = "slurm";
  }
  if (!source.topology.empty() || !source.routes.empty()) network_ = load_network(source, notify);

  if (rank_map_) {
    if (pool_.empty()) pool_ = rank_map_->hosts();
    rank_map_->require(pool_);
    per_node_ = rank_map_->ranks_per_node(pool_, request.per_node, notify);
    return;
  }
  per_node_ = request.per_node.value_or(1);
  if (pool_.empty()) {
    pool_ = slurm_allocation();
    if (!pool_.empty()) notify("using the hosts of this Slurm allocation; --hosts names others");
  }
  whole_fabric_ = pool_.empty();
  if (whole_fabric_) pool_ = all_hosts(required_network().fabric());
  if (pool_.size() * per_node_ > max_ranks)
    throw InputError("that is more than the limit of {} ranks", max_ranks);
}

const Network& Allocation::required_network() const {
  if (!network_) throw missing_topology();
  return *network_;
}

std::optional<Placement> Allocation::place(const std::vector<std::string>& hosts) const {
  if (!network_) return std::nullopt;
  Placement placement{.per_node = per_node_};
  for (const std::string& name : hosts) {
    const auto host = network_->fabric().find_host(name);
    if (!host || network_->fabric()[*host].endpoints.empty()) return std::nullopt;
    placement.hosts.push_back(*host);
  }
  return placement;
}

std::vector<HostPair> Allocation::calibration_pairs() const {
  constexpr std::size_t most = 3;
  std::vector<std::string> hosts = pool_;
  const bool mapped = place(pool_).has_value();
  if (mapped)
    hosts = order_hosts(pool_, network(),
                        {.order = Order::switch_sorted, .nodes = static_cast<int>(pool_.size())});
  const auto leaf = [&](const std::string& host) {
    const Fabric& fabric = network()->fabric();
    return fabric[fabric[fabric.resolve({host})[0]].endpoints[0]].leaf;
  };
  std::vector<HostPair> pairs;
  for (std::size_t i = 1; i < hosts.size() && pairs.size() < most; ++i) {
    if (mapped && leaf(hosts[i - 1]) != leaf(hosts[i])) continue;
    pairs.emplace_back(hosts[i - 1], hosts[i]);
    ++i;
  }
  if (pairs.empty() && hosts.size() > 1) pairs.emplace_back(hosts[0], hosts[1]);
  return pairs;
}

Known<int> Allocation::adapters_in_use() const {
  Tally<int> adapters;
  for (const HostId host : place(pool_).value_or(Placement{}).hosts) {
    adapters.add(static_cast<int>(network()->fabric()[host].endpoints.size()));
  }
  const int usual = std::clamp(adapters.commonest(), 1, per_node_);
  if (adapters.counts().size() != 1 || adapters.commonest() > 1) return {usual};
  return network()->fabric().adapters(place(pool_)->hosts.front());
}

void Allocation::apply(const Calibration& calibration) {
  calibrated_gbs_ = calibration.node_gbs;
  if (network_)
    network_->calibrate(
        {.host_gbs = calibration.node_gbs / adapters_in_use().value, .latency_us = calibration.latency_us});
}

double Allocation::node_gbs() const {
  return network_ ? network_->host_gbs().value * adapters_in_use().value : calibrated_gbs_;
}

}  // namespace fabricprobe
