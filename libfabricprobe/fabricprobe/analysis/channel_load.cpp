#include "fabricprobe/analysis/channel_load.hpp"

#include <algorithm>
#include <set>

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

ChannelLoad::ChannelLoad(const Network& network, std::vector<nccl::ChannelFlow> flows,
                         const std::vector<nccl::HostWiring>& logged, const std::vector<HostId>& hosts)
    : network_(&network), flows_(std::move(flows)), load_(network) {
  for (nccl::ChannelFlow& flow : flows_) {
    // NCCL keeps a channel on the same rail at both ends where it can.
    const int from = flow.from_device >= 0 ? flow.from_device : flow.to_device;
    const int to = flow.to_device >= 0 ? flow.to_device : flow.from_device;
    flow.from_device = endpoint_of(network.fabric(), hosts[flow.from], logged[flow.from], from, flow.channel);
    flow.to_device = endpoint_of(network.fabric(), hosts[flow.to], logged[flow.to], to, flow.channel);
  }
}

const ChannelLoad& ChannelLoad::place(const std::vector<HostId>& order) {
  const Fabric& fabric = network_->fabric();
  const auto endpoint = [&](int place, int device) {
    const std::vector<EndpointId>& own = fabric[order[place]].endpoints;
    return own[device % own.size()];
  };
  load_.load([&](Flows& round) {
    for (Route route; const nccl::ChannelFlow& flow : flows_) {
      network_->routing().trace(endpoint(flow.from, flow.from_device), endpoint(flow.to, flow.to_device),
                                route);
      round.add({.from = coll::Rank(flow.from), .to = coll::Rank(flow.to), .bytes = 1}, route);
    }
  });
  crowded_.clear();
  std::ranges::copy_if(load_.links(), std::back_inserter(crowded_), [&](LinkId link) {
    return load_.slowdown(link) > 1.02 && fabric.joins_switches(link);
  });
  std::ranges::sort(crowded_, {}, [&](LinkId link) { return std::pair(-load_.slowdown(link), +link); });
  return *this;
}

int ChannelLoad::adapters() const {
  std::set<LinkId> used;
  for (const Flow& flow : load_.flows().flows) {
    if (flow.from == 0) used.insert(load_.flows().route(flow).front().link);
  }
  return static_cast<int>(used.size());
}

double ChannelLoad::excess() const {
  double sum = 0;
  for (const LinkId link : crowded_) sum += load_.slowdown(link) - 1;
  return worst() + (0.01 * sum / (1 + sum)) - 1;
}

}  // namespace fabricprobe::explain
