#include "fabricprobe/topology/assumed_routing.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "coll/random.hpp"
#include "fabricprobe/base/error.hpp"

namespace fabricprobe {

AssumedRouting::AssumedRouting(const Fabric& fabric, RoutingModel model)
    : fabric_(&fabric), model_(model), tiers_(2) {
  std::size_t fullest_leaf = 1;
  for (const Node& node : fabric.nodes()) {
    if (!node.is_switch()) break;
    auto& links = switch_links_.emplace_back();
    std::ranges::copy_if(node.links, std::back_inserter(links),
                         [&](LinkId l) { return fabric.joins_switches(l); });
    std::ranges::stable_sort(links, {}, [&](LinkId link) { return fabric[link].to; });

    tiers_.resize(std::max<std::size_t>(tiers_.size(), node.level + 1));
    Tier& tier = tiers_[node.level];
    std::map<NodeId, std::size_t> to_parent;
    std::size_t uplinks = 0;
    for (const LinkId link : links) {
      if (!fabric.is_uplink(link)) continue;
      tier.uplinks = std::max(tier.uplinks, ++uplinks);
      tier.parallel = std::max(tier.parallel, ++to_parent[fabric[link].to]);
    }
    fullest_leaf = std::max(fullest_leaf, node.endpoints.size());
  }

  const std::size_t stride = (fullest_leaf + tiers_[1].uplinks - 1) / tiers_[1].uplinks * tiers_[1].uplinks;
  first_index_.resize(switch_links_.size());
  for (std::size_t i = 0; i < fabric.leaves().size(); ++i) first_index_[fabric.leaves()[i]] = i * stride;
  approaches_ = std::vector<Approaches>(switch_links_.size());
}

std::string AssumedRouting::label() const {
  if (hashes()) return "assumed (hashed ECMP)";
  return model_ == RoutingModel::modulo ? "assumed (destination modulo)" : "assumed (even split)";
}

Origin AssumedRouting::trace(EndpointId from, EndpointId to, Route& route) const {
  route.assign(1, {(*fabric_)[from].uplink});
  extend(to, route);
  return Origin::assumed;
}

void AssumedRouting::trace_connection(EndpointId from, EndpointId to, std::uint64_t hash,
                                      Route& route) const {
  route.assign(1, {(*fabric_)[from].uplink});
  extend(to, route, hashes() ? std::optional(hash) : std::nullopt);
}

void AssumedRouting::extend(EndpointId to, Route& route, std::optional<std::uint64_t> hash) const {
  const Fabric& fabric = *fabric_;
  const Endpoint& target = fabric[to];
  if (route.back().link == reverse(target.uplink)) return;  // Two adapters cabled back to back.

  const NodeId here = fabric[route.back().link].to;
  if (here != target.leaf) {
    const bool switches = fabric[here].is_switch() && fabric[target.leaf].is_switch();
    const Approaches* ways = switches ? &approaches(target.leaf) : nullptr;
    if (ways == nullptr || ways->from(here).empty()) {
      throw FaultError(
          "no cables lead from {} to {}: {} holds separate fabrics. Choose hosts, or with --adapter "
          "adapters, of one",
          fabric[fabric[route.front().link].from].name, fabric[fabric[target.uplink].from].name,
          fabric.source());
    }
    if (model_ == RoutingModel::modulo || hash) {
      follow_one(*ways, target, route, hash);
    } else {
      follow_all(*ways, target, route);
    }
  }
  route.push_back({reverse(target.uplink)});
}

const AssumedRouting::Approaches& AssumedRouting::approaches(NodeId leaf) const {
  Approaches& ways = approaches_[leaf];
  std::call_once(ways.found, [&] { find_approaches(leaf, ways); });
  return ways;
}

void AssumedRouting::find_approaches(NodeId leaf, Approaches& ways) const {
  std::vector<int> distance(switch_links_.size(), -1);
  distance[leaf] = 0;
  std::vector<NodeId> queue{leaf};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const LinkId link : switch_links_[queue[next]]) {
      const NodeId peer = (*fabric_)[link].to;
      if (distance[peer] >= 0) continue;
      distance[peer] = distance[queue[next]] + 1;
      queue.push_back(peer);
    }
  }
  ways.begin.push_back(0);
  for (std::size_t node = 0; node < switch_links_.size(); ++node) {
    std::ranges::copy_if(switch_links_[node], std::back_inserter(ways.links),
                         [&](LinkId link) { return distance[(*fabric_)[link].to] < distance[node]; });
    ways.begin.push_back(static_cast<std::uint32_t>(ways.links.size()));
  }
  ways.links.shrink_to_fit();
}

/// The number whose remainder picks among the links between `level` and the level above. At each level it
/// counts through the destinations that made the same choices of switch further down, so that they part here.
std::size_t AssumedRouting::selector(const Endpoint& to, int level) const {
  if (level == 1) return to.position;
  std::size_t index = first_index_[to.leaf] + to.position;
  for (const Tier& tier : std::span(tiers_).subspan(1, level - 1)) {
    index = (index / tier.uplinks * tier.parallel) + (index % tier.uplinks % tier.parallel);
  }
  return index;
}

void AssumedRouting::follow_one(const Approaches& ways, const Endpoint& to, Route& route,
                                std::optional<std::uint64_t> hash) const {
  const Fabric& fabric = *fabric_;
  for (NodeId here = fabric[route.back().link].to; here != to.leaf; here = fabric[route.back().link].to) {
    const auto choices = ways.from(here);
    std::size_t choice = 0;
    if (hash) {
      choice = coll::mix(*hash, here) % choices.size();
    } else if (choices.size() > 1) {
      choice =
          selector(to, std::min(fabric[here].level, fabric[fabric[choices[0]].to].level)) % choices.size();
    }
    route.push_back({choices[choice]});
  }
}

void AssumedRouting::follow_all(const Approaches& ways, const Endpoint& to, Route& route) const {
  thread_local std::vector<float> arriving;  // By switch; all zero between calls.
  thread_local std::vector<NodeId> reached;
  arriving.resize(switch_links_.size());
  // Breadth first, so that all of a switch's traffic has arrived before it is divided.
  reached.assign(1, (*fabric_)[route.back().link].to);
  arriving[reached[0]] = 1;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const float total = std::exchange(arriving[reached[next]], 0.0F);
    if (reached[next] == to.leaf) continue;
    const auto choices = ways.from(reached[next]);
    const float share = total / static_cast<float>(choices.size());
    for (const LinkId link : choices) {
      const NodeId peer = (*fabric_)[link].to;
      if (arriving[peer] == 0) reached.push_back(peer);
      arriving[peer] += share;
      route.push_back({link, share});
    }
  }
}

}  // namespace fabricprobe
