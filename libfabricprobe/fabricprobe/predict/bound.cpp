#include "fabricprobe/predict/predict.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "coll/names.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe {
namespace {

/// Ranks whose traffic takes the same links between the switches.
struct RankGroup {
  EndpointId endpoint;
  double ranks = 0;
};

/// How many pairs of ranks each link carries. Routes depend only on the source's leaf and the destination, or
/// with an even split only on the two leaves, so this traces far fewer routes than there are pairs.
std::vector<double> pairs_on_links(const Network& network, const Placement& placement, std::size_t stripe) {
  const Fabric& fabric = network.fabric();
  const auto endpoint_of = [&](coll::Rank rank) {
    const auto own = placement.endpoints(network, rank);
    return own[stripe % own.size()];
  };
  const bool by_leaf = network.routing().spreads();
  std::vector<double> pairs(fabric.links().size());
  Route route;
  const auto add_between_switches = [&](EndpointId from, EndpointId to, double count) {
    if (fabric[from].leaf == fabric[to].leaf) return;
    network.routing().trace(from, to, route);
    for (std::size_t i = 1; i + 1 < route.size(); ++i) pairs[route[i].link] += count * route[i].share;
  };

  std::map<int, RankGroup> sources;
  std::map<int, RankGroup> targets;
  for (coll::Rank rank(0); rank < placement.ranks(); ++rank) {
    const EndpointId id = endpoint_of(rank);
    const Endpoint& endpoint = fabric[id];
    ++sources.try_emplace(endpoint.leaf, RankGroup{id}).first->second.ranks;
    ++targets.try_emplace(by_leaf ? +endpoint.leaf : +id, RankGroup{id}).first->second.ranks;
    for (const LinkId link : {endpoint.uplink, reverse(endpoint.uplink)})
      pairs[link] += placement.ranks() - placement.per_node;
    // The groups below count a host's ranks as sending to each other too.
    const int first = rank - (rank % placement.per_node);
    for (coll::Rank peer(first); peer < first + placement.per_node; ++peer) {
      add_between_switches(id, endpoint_of(peer), -1);
    }
  }
  for (const auto& [unused, target] : targets) {
    for (const auto& [leaf, source] : sources)
      add_between_switches(source.endpoint, target.endpoint, source.ranks * target.ranks);
  }
  return pairs;
}

Bound all_pairs_bound(const Network& network, const Placement& placement, double block_bytes) {
  const std::size_t stripes = placement.endpoints(network, coll::Rank(0)).size();
  std::vector<double> pairs = pairs_on_links(network, placement, 0);
  for (std::size_t stripe = 1; stripe < stripes; ++stripe)
    std::ranges::transform(pairs, pairs_on_links(network, placement, stripe), pairs.begin(), std::plus());
  Bound bound;
  for (const LinkId link : ids<LinkId>(pairs)) {
    const double seconds = pairs[link] * block_bytes / static_cast<double>(stripes) / network.capacity(link);
    if (seconds > bound.seconds) bound = {seconds, link};
  }
  return bound;
}

/// Each host sends at least `bytes`.
Bound slowest_host_bound(const Network& network, const Placement& placement, double bytes) {
  const Fabric& fabric = network.fabric();

  Bound bound;
  for (const HostId host : placement.hosts) {
    std::set<EndpointId> used;
    for (int place = 0; place < placement.per_node; ++place)
      std::ranges::copy(network.endpoints(host, place, placement.per_node), std::inserter(used, used.end()));
    double capacity = 0;
    for (const EndpointId endpoint : used) capacity += network.capacity(fabric[endpoint].uplink);
    const double seconds = bytes / capacity;
    if (seconds > bound.seconds) bound = {seconds, fabric[*used.begin()].uplink};
  }
  return bound;
}

}  // namespace

Bound busiest_link_bound(const Network& network, const Placement& placement,
                         const coll::Operation& operation) {
  const bool grouped = placement.groups.size > 0;
  if (coll::traits(operation.collective).all_pairs && !grouped)
    return all_pairs_bound(network, placement, static_cast<double>(operation.block_bytes()));
  if (coll::traits(operation.collective).all_pairs)
    return slowest_host_bound(network, placement, volume_of(operation, placement).node);
  // At best a group's ranks on a host act as one.
  const int here = placement.groups.on_one_node(placement.per_node);
  const auto bytes =
      static_cast<double>(operation.buffer_bytes(placement.group_size())) * placement.per_node / here;
  const int nodes = (placement.group_size() + here - 1) / here;
  return slowest_host_bound(network, placement,
                            nodes > 1 ? bus_factor(coll::name(operation.collective), nodes) * bytes : 0);
}

}  // namespace fabricprobe
