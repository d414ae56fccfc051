#include "fabricprobe/topology/switch_graph.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>

#include "coll/random.hpp"

namespace fabricprobe {
namespace {

using Edges = std::vector<std::vector<SwitchGraph::Edge>>;

Edges edges_of(const Fabric& fabric, const Health& health) {
  Edges edges;
  for (const Node& node : fabric.nodes()) {
    if (!node.is_switch()) break;
    auto& own = edges.emplace_back();
    for (const LinkId link : node.links) {
      if (fabric.joins_switches(link) && (health.empty() || health[link] > 0))
        own.push_back({link, fabric[link].to});
    }
    std::ranges::stable_sort(own, {}, &SwitchGraph::Edge::to);
  }
  return edges;
}

/// The same for links of the same capacity.
std::uint64_t grade_of(const Fabric& fabric, const Health& health, LinkId link) {
  return coll::mix(std::bit_cast<std::uint64_t>(fabric[link].rate.gbs),
                   std::bit_cast<std::uint32_t>(health.empty() ? 1.0F : health[link]));
}

/// By switch, the first of its kind. Each leaf is a kind of its own, and the other switches part until all of
/// a kind have as many links to each other kind.
std::vector<NodeId> kinds_of(const Fabric& fabric, const Health& health, const Edges& edges) {
  std::vector<NodeId> kinds(edges.size());
  for (const NodeId leaf : fabric.leaves()) {
    if (leaf < std::ssize(kinds)) kinds[leaf] = leaf;
  }
  for (std::vector<NodeId> before; kinds != before;) {
    before = kinds;
    std::unordered_map<std::uint64_t, NodeId> firsts;
    for (const NodeId node : ids<NodeId>(edges)) {
      std::uint64_t neighbours = 0;
      for (const SwitchGraph::Edge& edge : edges[node])
        neighbours += coll::mix(before[edge.to], grade_of(fabric, health, edge.link));
      kinds[node] = firsts.try_emplace(coll::mix(before[node], neighbours), node).first->second;
    }
  }
  return kinds;
}

}  // namespace

SwitchGraph::SwitchGraph(const Fabric& fabric, const Health& health)
    : SwitchGraph(edges_of(fabric, health)) {}

SwitchGraph::SwitchGraph(Edges edges) : edges_(std::move(edges)), approaches_(edges_.size()) {
  std::map<std::vector<NodeId>, NodeId> firsts;
  for (const NodeId node : ids<NodeId>(edges_)) {
    std::vector<NodeId> peers(edges_[node].size());
    std::ranges::transform(edges_[node], peers.begin(), &Edge::to);
    twins_.push_back(firsts.try_emplace(std::move(peers), node).first->second);
  }
}

SwitchGraph SwitchGraph::folded(const Fabric& fabric, const Health& health,
                                std::vector<LinkId>& stand_ins) const {
  const std::vector<NodeId> kinds = kinds_of(fabric, health, edges_);
  std::vector<int> members(switches());
  for (const NodeId kind : kinds) ++members[kind];
  stand_ins.resize(fabric.links().size());
  std::ranges::copy(ids<LinkId>(stand_ins), stand_ins.begin());

  std::vector<std::map<std::pair<NodeId, std::uint64_t>, Edge>> bundles(switches());
  for (const NodeId node : ids<NodeId>(edges_)) {
    for (const Edge& edge : edges_[node]) {
      Edge& bundle = bundles[kinds[node]]
                         .try_emplace({kinds[edge.to], grade_of(fabric, health, edge.link)},
                                      Edge{edge.link, kinds[edge.to], 0})
                         .first->second;
      ++bundle.leaving;
      stand_ins[edge.link] = bundle.link;
    }
  }
  Edges edges(switches());
  for (const NodeId node : ids<NodeId>(edges)) {
    for (const auto& [key, all] : bundles[node])
      edges[node].push_back({all.link, all.to, all.leaving / members[node], all.leaving / members[all.to]});
  }
  return SwitchGraph(std::move(edges));
}

std::span<const SwitchGraph::Edge> SwitchGraph::towards(NodeId leaf, NodeId from) const {
  Approaches& approaches = approaches_[twins_[leaf]];
  std::call_once(approaches.found, [&] { find_approaches(leaf, approaches); });
  if (!approaches.arrived[from]) return approaches.ways[from];
  return std::ranges::equal_range(edges_[from], leaf, {}, &Edge::to);
}

void SwitchGraph::find_approaches(NodeId leaf, Approaches& approaches) const {
  std::vector<int> distance(switches(), -1);
  std::vector<NodeId> queue;
  const auto reach = [&](NodeId from, int steps) {
    for (const Edge& edge : edges_[from]) {
      if (distance[edge.to] < 0) distance[queue.emplace_back(edge.to)] = steps;
    }
  };
  reach(leaf, 0);
  // NOLINTNEXTLINE(modernize-loop-convert): the queue grows meanwhile.
  for (std::size_t next = 0; next < queue.size(); ++next) reach(queue[next], distance[queue[next]] + 1);

  for (const NodeId node : ids<NodeId>(edges_)) {
    const auto closer = [&](const Edge& edge) { return distance[edge.to] < distance[node]; };
    const auto first = std::ranges::find_if(edges_[node], closer);
    std::span<const Edge> ways(first, std::find_if_not(first, edges_[node].end(), closer));
    if (std::ranges::count_if(edges_[node], closer) > std::ssize(ways)) {
      std::ranges::copy_if(edges_[node], std::back_inserter(approaches.gathered.emplace_back()), closer);
      ways = approaches.gathered.back();
    }
    approaches.arrived.push_back(distance[node] == 0);
    approaches.ways.push_back(ways);
  }
}

}  // namespace fabricprobe
