#include "fabricprobe/job/allocation.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/order/orders.hpp"

namespace fabricprobe {
namespace {

/// Standard input, a pipe, or a file on its own disk is there only for rank 0, and a pipe could block for
/// ever.
std::optional<Network> load_without_rank_0(const NetworkSource& source, const Notify& notify) {
  try {
    for (const std::string& path : {source.topology, source.routes, source.node_name_map}) {
      std::error_code absent;
      if (path == "-" || std::filesystem::is_fifo(path, absent))
        throw InputError("{} cannot be read again", path);
    }
    return load_network(source, notify);
  } catch (const InputError& error) {
    notify(fmt::format("going on with no topology, since rank 0 is lost and {}", error.what()));
    return std::nullopt;
  }
}

}  // namespace

Allocation::Allocation(const JobRequest& request, const Cluster* cluster, const Notify& notify)
    : pool_(request.pool.read()) {
  NetworkSource source = request.network;
  if (cluster != nullptr) {
    rank_map_.emplace(cluster->ranks());
    taken_over_ = cluster->takeover().has_value();
    crowding_ = find_crowding(cluster->ranks());
    source.slurm_addresses = rank_map_->slurm_addresses();
    if (source.topology.empty() && !source.slurm_addresses.empty()) source.topology = "slurm";
  }
  if (!source.topology.empty() || !source.routes.empty())
    network_ = cluster != nullptr && cluster->director() != 0 ? load_without_rank_0(source, notify)
                                                              : load_network(source, notify);

  if (rank_map_) {
    if (pool_.empty()) pool_ = rank_map_->hosts();
    rank_map_->require(pool_);
    if (!live_hosts().empty()) per_node_ = rank_map_->ranks_per_node(live_hosts(), request.per_node, notify);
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

std::vector<std::string> Allocation::live_hosts() const {
  std::vector<std::string> live = pool_;
  std::erase_if(live, [&](const std::string& host) { return rank_map().lost_rank_on(host).valid(); });
  return live;
}

bool Allocation::spans_cables() const {
  return !rank_map().share_a_network(rank_map().members(live_hosts(), 1));
}

std::vector<std::vector<std::string>> Allocation::by_leaf() const {
  const std::optional<Placement> placement = place(pool_);
  if (!placement) return {pool_};
  const Fabric& fabric = network_->fabric();
  std::map<EndpointId, std::string> hosts;  // Endpoints are numbered by leaf and port.
  for (std::size_t i = 0; i < pool_.size(); ++i) hosts[fabric[placement->hosts[i]].endpoints[0]] = pool_[i];
  std::vector<std::vector<std::string>> leaves;
  for (NodeId last; const auto& [endpoint, host] : hosts) {
    if (std::exchange(last, fabric[endpoint].leaf) != fabric[endpoint].leaf) leaves.emplace_back();
    leaves.back().push_back(host);
  }
  return leaves;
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
  if (network_ && calibration.uplinks)
    network_->set_uplinks({*calibration.uplinks, Origin::measured, "measured"});
  if (network_)
    network_->calibrate(
        {.host_gbs = calibration.node_gbs / adapters_in_use().value, .latency_us = calibration.latency_us});
}

double Allocation::node_gbs() const {
  return network_ ? network_->host_gbs().value * adapters_in_use().value : calibrated_gbs_;
}

}  // namespace fabricprobe
