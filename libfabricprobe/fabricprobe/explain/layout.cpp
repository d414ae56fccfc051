#include "fabricprobe/explain/layout.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "coll/random.hpp"
#include "fabricprobe/placement/orders.hpp"

namespace fabricprobe::explain {
namespace {

/// By name if the log has one that the topology knows. Otherwise both number their adapters in the same
/// order.
int endpoint_of(const Fabric& fabric, HostId host, const nccl::HostWiring& logged, int device, int channel) {
  if (device < 0) return channel;
  const std::vector<EndpointId>& own = fabric[host].endpoints;
  if (device >= std::ssize(logged.devices)) return device;
  const auto named = std::ranges::find_if(
      own, [&](EndpointId id) { return fabric[id].adapter == logged.devices[device].name; });
  return named == own.end() ? device : static_cast<int>(named - own.begin());
}

}  // namespace

Layout::Layout(const Network& network, const nccl::Wiring& wiring, const std::vector<HostId>& hosts,
               bool trees)
    : network_(&network) {
  for (nccl::Flow flow : wiring.flows) {
    if (flow.tree != trees) continue;
    // NCCL keeps a channel on the same rail at both ends where it can.
    const int from = flow.from_device >= 0 ? flow.from_device : flow.to_device;
    const int to = flow.to_device >= 0 ? flow.to_device : flow.from_device;
    flow.from_device =
        endpoint_of(network.fabric(), hosts[flow.from], wiring.hosts[flow.from], from, flow.channel);
    flow.to_device = endpoint_of(network.fabric(), hosts[flow.to], wiring.hosts[flow.to], to, flow.channel);
    flows_.push_back(flow);
  }
}

int Layout::adapters(const std::vector<HostId>& order) const {
  std::set<std::size_t> used;
  for (const nccl::Flow& flow : flows_) {
    if (flow.from == 0) used.insert(flow.from_device % network_->fabric()[order[0]].endpoints.size());
  }
  return static_cast<int>(used.size());
}

void Layout::trace(const nccl::Flow& flow, const std::vector<HostId>& order, Route& route) const {
  const auto endpoint = [&](int place, int device) {
    const std::vector<EndpointId>& own = network_->fabric()[order[place]].endpoints;
    return own[device % own.size()];
  };
  network_->routing().trace(endpoint(flow.from, flow.from_device), endpoint(flow.to, flow.to_device), route);
}

std::vector<Layout::Crowd> Layout::crowded_links(const std::vector<HostId>& order) const {
  std::unordered_map<int, double> loads;
  Route route;
  for (const nccl::Flow& flow : flows_) {
    trace(flow, order, route);
    for (const Hop& hop : route) loads[hop.link] += hop.share;
  }
  // A slow host cable is no excuse for a collision, so adapters count at their usual rate.
  double adapter_time = 0;
  for (const auto& [link, load] : loads) {
    if (!network_->fabric().joins_switches(LinkId(link)))
      adapter_time = std::max(adapter_time, load / (network_->host_gbs() * 1e9));
  }
  std::vector<Crowd> crowds;
  for (const auto& [link, load] : loads) {
    const double slowdown = load / network_->capacity(LinkId(link)) / adapter_time;
    if (slowdown > 1.02 && network_->fabric().joins_switches(LinkId(link)))
      crowds.push_back({LinkId(link), slowdown});
  }
  std::ranges::sort(crowds, {}, [](const Crowd& crowd) { return std::pair(-crowd.slowdown, +crowd.link); });
  return crowds;
}

std::vector<Layout::Crowd> Layout::crowds(const std::vector<HostId>& order) const {
  std::vector<Crowd> crowds = crowded_links(order);
  std::unordered_map<int, Crowd*> by_link;
  for (Crowd& crowd : crowds) by_link[crowd.link] = &crowd;
  Route route;
  for (const nccl::Flow& flow : flows_) {
    trace(flow, order, route);
    for (const Hop& hop : route) {
      if (const auto crowd = by_link.find(hop.link); crowd != by_link.end())
        crowd->second->flows.push_back(&flow);
    }
  }
  return crowds;
}

double Layout::cost(const std::vector<HostId>& order) const {
  const std::vector<Crowd> crowds = crowded_links(order);
  double excess = 0;
  for (const Crowd& crowd : crowds) excess += crowd.slowdown - 1;
  return crowds.empty() ? 1 : crowds[0].slowdown + (0.01 * excess / (1 + excess));
}

std::vector<HostId> improve_order(const Network& network, const std::vector<Layout>& layouts,
                                  const std::vector<HostId>& hosts) {
  constexpr std::size_t most_traces = 2'000'000;
  constexpr std::size_t tries_per_pair = 8;
  std::size_t flows = 1;
  for (const Layout& layout : layouts) flows += layout.flows();
  const auto cost = [&](const std::vector<HostId>& order) {
    double sum = 0;
    for (const Layout& layout : layouts) sum += layout.cost(order) - 1;
    return sum;
  };

  std::vector<HostId> best = switch_sorted(network.fabric(), hosts);
  if (cost(hosts) <= cost(best)) best = hosts;
  double least = cost(best);
  std::vector<HostId> order = best;
  coll::Random random(1);
  const std::size_t tries = std::min(most_traces / flows, tries_per_pair * hosts.size() * hosts.size());
  for (std::size_t i = 0; i < tries && least > 0; ++i) {
    const std::size_t a = random.below(order.size());
    const std::size_t b = random.below(order.size());
    std::swap(order[a], order[b]);
    // An exchange that changes nothing is kept, to get across plateaus.
    const double now = cost(order);
    if (now > least) std::swap(order[a], order[b]);
    if (now < least) {
      least = now;
      best = order;
    }
  }
  return best;
}

}  // namespace fabricprobe::explain
