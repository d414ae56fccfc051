#include "fabricprobe/explain/channel_load.hpp"

#include <algorithm>

#include "fabricprobe/explain/adapters.hpp"

namespace fabricprobe::explain {

ChannelLoad::ChannelLoad(const Network& network, const std::vector<nccl::ChannelFlow>& flows,
                         const std::vector<nccl::HostWiring>& logged, const std::vector<HostId>& hosts,
                         bool from_log)
    : network_(&network), load_(network) {
  std::vector<DeviceCables> cables(hosts.size());
  for (std::size_t i = 0; from_log && i < hosts.size(); ++i)
    cables[i] = cables_of(logged[i], network.fabric(), hosts[i]);
  // NCCL keeps a channel on the same rail at both ends where it can.
  const auto places = [&](int host, int device, int other, int channel) {
    if (device < 0) device = other;
    const DeviceCables& own = cables[host];
    const bool listed = device >= 0 && device < std::ssize(own.places);
    guessed_ |= listed ? own.guessed : from_log && network.fabric()[hosts[host]].endpoints.size() > 1;
    return listed ? own.places[device] : std::vector{device < 0 ? channel : device};
  };
  for (const nccl::ChannelFlow& flow : flows) {
    const std::vector<int> from = places(flow.from, flow.from_device, flow.to_device, flow.channel);
    const std::vector<int> to = places(flow.to, flow.to_device, flow.from_device, flow.channel);
    if (from.empty() || to.empty()) continue;
    ++flows_;
    const std::size_t ports = std::max(from.size(), to.size());
    for (std::size_t i = 0; i < ports; ++i) {
      strands_.push_back({{flow.channel, flow.from, flow.to, from[i % from.size()], to[i % to.size()]},
                          1 / static_cast<double>(ports)});
    }
  }
}

const ChannelLoad& ChannelLoad::place(const std::vector<HostId>& order) {
  const Fabric& fabric = network_->fabric();
  const auto endpoint = [&](int place, int device) {
    const std::vector<EndpointId>& own = fabric[order[place]].endpoints;
    return own[device % own.size()];
  };
  load_.load([&](Flows& round) {
    for (Route route; const auto& [flow, part] : strands_) {
      network_->routing().trace(endpoint(flow.from, flow.from_device), endpoint(flow.to, flow.to_device),
                                route);
      round.add({.from = coll::Rank(flow.from), .to = coll::Rank(flow.to), .bytes = part}, route);
    }
  });
  crowded_.clear();
  std::ranges::copy_if(load_.links(), std::back_inserter(crowded_), [&](LinkId link) {
    return load_.slowdown(link) > 1.02 && fabric.joins_switches(link);
  });
  std::ranges::sort(crowded_, {}, [&](LinkId link) { return std::pair(-load_.slowdown(link), +link); });
  return *this;
}

bool ChannelLoad::leaves_a_leaf() const {
  return std::ranges::any_of(load_.links(),
                             [&](LinkId link) { return network_->fabric().joins_switches(link); });
}

double ChannelLoad::excess() const {
  double sum = 0;
  for (const LinkId link : crowded_) sum += load_.slowdown(link) - 1;
  return worst() + (0.01 * sum / (1 + sum)) - 1;
}

}  // namespace fabricprobe::explain
