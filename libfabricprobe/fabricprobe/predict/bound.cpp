#include "fabricprobe/base/task.hpp"
#include "fabricprobe/predict/predict.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "coll/names.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe {
namespace {

/// Ranks that send, or are reached, over the same links between the switches.
struct Crowd {
  EndpointId endpoint;
  NodeId leaf;
  double ranks = 0;
};

/// Adds the pairs from some twin leaves to all targets. One leaf's routes stand for those of all, whose own
/// first link is the one in the same place among their exits.
void add_pairs_from(const Network& network, const std::vector<Crowd>& twins,
                    const std::vector<Crowd>& targets, std::vector<double>& pairs) {
  const Routing& routing = network.routing();
  std::map<NodeId, std::size_t> places;
  std::vector<std::vector<LinkId>> exits;
  double ranks = 0;
  for (const Crowd& twin : twins) {
    places[twin.leaf] = exits.size();
    exits.push_back(routing.exits(twin.leaf));
    ranks += twin.ranks;
  }
  std::vector<double> behind(exits[0].size());  // By exit: the ranks that are reached through it.
  Route route;
  for (const Crowd& target : targets) {
    const auto own = places.find(target.leaf);
    const std::size_t witness = own == places.begin() ? 1 : 0;
    if (witness == twins.size()) continue;
    const double senders = ranks - (own == places.end() ? 0 : twins[own->second].ranks);
    routing.trace_briefly(twins[witness].endpoint, target.endpoint, route);
    bool first = twins.size() > 1;
    for (const Hop& hop : std::span(route).subspan(1, std::max<std::size_t>(route.size(), 2) - 2)) {
      const auto exit = first ? std::ranges::find(exits[witness], hop.link) - exits[witness].begin() : 0;
      first = first && exit < std::ssize(behind);
      if (!first) {
        pairs[hop.link] += senders * target.ranks * hop.share;
        continue;
      }
      behind[exit] += target.ranks * hop.share;
      if (own != places.end())
        pairs[exits[own->second][exit]] -= twins[own->second].ranks * target.ranks * hop.share;
    }
  }
  for (std::size_t twin = 0; twin < twins.size(); ++twin) {
    for (std::size_t exit = 0; exit < behind.size(); ++exit)
      pairs[exits[twin][exit]] += twins[twin].ranks * behind[exit];
  }
}

/// How many pairs of ranks each link carries. Routes depend only on the source's leaf and the destination, or
/// with an even split only on the two leaves, so this traces far fewer routes than there are pairs.
std::vector<double> pairs_on_links(const Network& network, const Placement& placement, std::size_t stripe) {
  const Fabric& fabric = network.fabric();
  const Routing& routing = network.routing();
  const auto endpoint_of = [&](coll::Rank rank) {
    const auto own = placement.endpoints(network, rank);
    return own[stripe % own.size()];
  };
  std::vector<double> pairs(fabric.links().size());
  std::map<NodeId, Crowd> by_leaf;
  std::vector<Crowd> targets(fabric.endpoints().size());
  Route route;
  for (coll::Rank rank(0); rank < placement.ranks(); ++rank) {
    const EndpointId id = endpoint_of(rank);
    const Endpoint& endpoint = fabric[id];
    Crowd& of_leaf = by_leaf.try_emplace(endpoint.leaf, Crowd{id, endpoint.leaf}).first->second;
    ++of_leaf.ranks;
    const EndpointId target = routing.spreads() ? of_leaf.endpoint : id;
    targets[target] = {target, endpoint.leaf, targets[target].ranks + 1};
    for (const LinkId link : {endpoint.uplink, reverse(endpoint.uplink)})
      pairs[link] += placement.ranks() - placement.per_node;
    // The crowds count a host's ranks as sending to each other too.
    const int first = rank - (rank % placement.per_node);
    for (coll::Rank peer(first); peer < first + placement.per_node; ++peer) {
      if (fabric[endpoint_of(peer)].leaf == endpoint.leaf) continue;
      routing.trace_briefly(id, endpoint_of(peer), route);
      for (std::size_t i = 1; i + 1 < route.size(); ++i) pairs[route[i].link] -= route[i].share;
    }
  }
  std::map<NodeId, std::vector<Crowd>> twins;
  for (const auto& [leaf, crowd] : by_leaf) twins[routing.twin(crowd.leaf)].push_back(crowd);
  std::erase_if(targets, [](const Crowd& target) { return target.ranks == 0; });
  Task task("finding the bound", static_cast<double>(twins.size()));
  for (const auto& [first, sources] : twins) {
    add_pairs_from(network, sources, targets, pairs);
    task.advance();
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
