// The part of Allocation that knows which adapters its ranks use, and what those carry.
#include <algorithm>
#include <utility>

#include "coll/algorithms/catalog.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/predict/planning.hpp"
#include "fabricprobe/topology/interfaces.hpp"

namespace fabricprobe {
namespace {

/// Only of the default is it known that some ranks may send nothing out of their node.
int senders_in(coll::Collective collective, const std::string& algorithm, int per_node) {
  const std::string usual = coll::default_algorithm(collective);
  return algorithm.empty() || algorithm == usual ? senders_per_node(collective, usual, per_node) : per_node;
}

/// LLDP names network interfaces. A pod does not see the host's, but their names may hold the card's PCI
/// address. A bond whose cables go to different leaves has no one place.
EndpointId endpoint_of_interface(const Fabric& fabric, const std::vector<EndpointId>& endpoints,
                                 const AdapterPort& port) {
  std::vector<EndpointId> by_name;
  std::vector<EndpointId> by_address;
  for (const EndpointId id : endpoints) {
    if (std::ranges::count(port.interfaces, fabric[id].adapter) > 0) by_name.push_back(id);
    if (!port.pci.empty() && pci_address_in(fabric[id].adapter) == port.pci) by_address.push_back(id);
  }
  const std::vector<EndpointId>& found = by_name.empty() ? by_address : by_name;
  const auto on_another_leaf = [&](EndpointId id) { return fabric[id].leaf != fabric[found.front()].leaf; };
  return found.empty() || std::ranges::any_of(found, on_another_leaf) ? EndpointId() : found.front();
}

}  // namespace

std::vector<EndpointId> Allocation::endpoints_of(const std::string& host) const {
  const std::optional<Placement> placed = place({host});
  return placed ? network_->fabric()[placed->hosts[0]].endpoints : std::vector<EndpointId>();
}

EndpointId Allocation::endpoint_of(const std::string& host, const std::string& adapter,
                                   const AdapterPort& port) const {
  const std::vector<EndpointId> own = endpoints_of(host);
  if (own.empty()) return {};
  const Fabric& fabric = network_->fabric();
  const auto only = [&](const auto& matches) {
    return std::ranges::count_if(own, matches) == 1 ? *std::ranges::find_if(own, matches) : EndpointId();
  };
  if (fabric.has_guids() && port.guid != 0) {
    const EndpointId same = only([&](EndpointId id) { return fabric[id].port_guid == port.guid; });
    if (same.valid()) return same;
  }
  // Slurm's formats give each host one endpoint, which stands for each of its rails.
  if (!fabric.has_guids() && own.size() == 1) return own.front();
  const EndpointId named = only([&](EndpointId id) { return fabric[id].adapter == adapter; });
  return named.valid() || fabric.has_guids() ? named : endpoint_of_interface(fabric, own, port);
}

int Allocation::cabled_ports() const {
  if (cabled_ports_) return *cabled_ports_;
  Tally<int> ports;
  for (const std::string& host : pool_) ports.add(static_cast<int>(endpoints_of(host).size()));
  return cabled_ports_.emplace(ports.commonest());
}

int Allocation::adapters_in_use(int per_node) const {
  const int cabled = std::max(1, cabled_ports());
  return std::min(cabled, adapters_seen_ > 0 ? adapters_seen_ : per_node);
}

void Allocation::mention_idle_adapters(coll::Collective collective, const std::string& algorithm,
                                       const Notify& notify, int ports) const {
  ports = cabled_ports() > 1 ? cabled_ports() : ports;
  const auto senders = [&](int per_node) { return senders_in(collective, algorithm, per_node); };
  const bool all_send = senders(per_node_) == per_node_;
  const int used = all_send && adapters_seen_ > 0 ? adapters_seen_ : senders(per_node_);
  if (used >= ports || pool_.size() < 2) return;
  std::vector<std::string> remedy;
  if (per_node_ < ports) remedy.push_back(fmt::format("--ppn {}", ports));
  if (senders(ports) < ports && coll::default_algorithm(collective) != "ring")
    return;  // Its pattern is fixed.
  if (senders(ports) < ports)
    remedy.push_back(fmt::format("--algo {}:{}", coll::default_algorithm(collective), ports));
  if (remedy.empty()) remedy.emplace_back("--transport verbs");
  notify(fmt::format("a host has {} adapters, and this sends through {}; {} uses them all", ports, used,
                     fmt::join(remedy, " ")));
}

void Allocation::assign_endpoints(const std::string& host, const Calibration& calibration,
                                  const HostInventory* inventory) {
  std::vector<std::vector<EndpointId>> by_rank;
  for (std::vector<std::string> ports : calibration.adapters) {
    if (const std::size_t place = by_rank.size();
        inventory != nullptr && place < inventory->ranks.size() && !inventory->ranks[place].adapter.empty())
      ports = {fmt::format("{}:{}", inventory->ranks[place].adapter, inventory->ranks[place].port)};
    std::vector<EndpointId>& own = by_rank.emplace_back();
    for (const std::string& name : ports) {
      const std::string adapter = name.substr(0, name.rfind(':'));
      AdapterPort port;
      if (const HostAdapter* known = inventory != nullptr ? inventory->find_adapter(adapter) : nullptr) {
        for (const AdapterPort& each : known->ports) port = known->name_of(each) == name ? each : port;
      }
      own.push_back(endpoint_of(host, adapter, port));
    }
    if (own.empty() || !std::ranges::all_of(own, &EndpointId::valid)) return;
  }
  if (!by_rank.empty()) network_->assign_endpoints(place({host})->hosts[0], std::move(by_rank));
}

void Allocation::apply(const Calibration& calibration, const std::vector<HostInventory>& hosts) {
  if (today_) today_->apply(calibration, hosts);
  calibrated_gbs_ = calibration.node_gbs;
  adapters_seen_ = calibration.adapters_used();
  if (!network_) return;
  if (calibration.uplinks && uplinks_unknown())
    network_->set_uplinks({*calibration.uplinks, Origin::measured, "measured"});

  const int ranks = calibration.ranks > 0 ? calibration.ranks : per_node_;
  const int endpoints = adapters_in_use(ranks);
  HostCosts costs = calibration.costs;
  for (const auto& [host, factor] : std::exchange(costs.slow_hosts, {})) {
    if (const auto placed = place({host}))
      costs.slow_hosts[network_->fabric()[placed->hosts[0]].name] = factor;
  }
  network_->calibrate({calibration.node_gbs / endpoints, calibration.latency_us, 1.0 * ranks / endpoints,
                       std::max(1, adapters_seen_ / endpoints)},
                      costs);
  if (ranks != per_node_) adapters_seen_ = 0;
  if (cabled_ports() < 2) return;
  for (const std::string& host : rank_map_ ? busy_hosts() : pool_) {
    const auto inventory = std::ranges::find(hosts, host, &HostInventory::host);
    assign_endpoints(host, calibration, inventory == hosts.end() ? nullptr : &*inventory);
  }
}

double Allocation::line_gbs(coll::Collective collective, const std::string& algorithm) const {
  const int adapters = std::clamp(std::max(adapters_in_use(per_node_), adapters_seen_), 1, per_node_);
  return node_gbs() * std::min(adapters, senders_in(collective, algorithm, per_node_)) / adapters;
}

double Allocation::node_gbs() const {
  return network_ ? network_->host_gbs().value * adapters_in_use(per_node_) : calibrated_gbs_;
}

}  // namespace fabricprobe
