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
std::vector<NodeId> kinds_of(const Fabric& fabric, const Health& health, const SwitchGraph& graph) {
  std::vector<NodeId> kinds(graph.switches());
  for (const NodeId leaf : fabric.leaves()) {
    if (leaf < std::ssize(kinds)) kinds[leaf] = leaf;
  }
  for (std::vector<NodeId> before; kinds != before;) {
    before = kinds;
    std::unordered_map<std::uint64_t, NodeId> firsts;
    for (const NodeId node : ids<NodeId>(kinds)) {
      std::uint64_t neighbours = 0;
      for (const SwitchGraph::Edge& edge : graph.edges(node))
        neighbours += coll::mix(before[edge.to], grade_of(fabric, health, edge.link));
      kinds[node] = firsts.try_emplace(coll::mix(before[node], neighbours), node).first->second;
    }
  }
  return kinds;
}

}  // namespace

SwitchGraph::SwitchGraph(const Fabric& fabric, const Health& health)
    : SwitchGraph(edges_of(fabric, health), {}) {}

SwitchGraph::SwitchGraph(const Edges& edges, std::vector<Bundle> bundles)
    : starts_{0}, bundles_(std::move(bundles)), approaches_(edges.size()) {
  std::map<std::vector<std::pair<NodeId, int>>, NodeId> firsts;
  for (const NodeId node : ids<NodeId>(edges)) {
    std::vector<std::pair<NodeId, int>> peers;
    for (const Edge& edge : edges[node])
      peers.emplace_back(edges_.emplace_back(edge).to, bundle(edge.link).leaving);
    starts_.push_back(static_cast<std::uint32_t>(edges_.size()));
    twins_.push_back(firsts.try_emplace(std::move(peers), node).first->second);
  }
  arrivals_.resize(edges_.size());
  std::vector<std::uint32_t> next = starts_;
  for (const Edge& edge : edges_) arrivals_[next[edge.to]++] = edge;
}

SwitchGraph SwitchGraph::folded(const Fabric& fabric, const Health& health,
                                std::vector<LinkId>& stand_ins) const {
  const std::vector<NodeId> kinds = kinds_of(fabric, health, *this);
  std::vector<int> members(switches());
  for (const NodeId kind : kinds) ++members[kind];
  stand_ins.resize(fabric.links().size());
  std::ranges::copy(ids<LinkId>(stand_ins), stand_ins.begin());

  std::vector<std::map<std::pair<NodeId, std::uint64_t>, LinkId>> firsts(switches());
  std::vector<int> alike(stand_ins.size());
  for (const NodeId node : ids<NodeId>(kinds)) {
    for (const Edge& edge : edges(node)) {
      stand_ins[edge.link] =
          firsts[kinds[node]]
              .try_emplace({kinds[edge.to], grade_of(fabric, health, edge.link)}, edge.link)
              .first->second;
      ++alike[stand_ins[edge.link]];
    }
  }
  Edges fewer(switches());
  std::vector<Bundle> bundles(stand_ins.size());
  for (const NodeId node : ids<NodeId>(kinds)) {
    for (const auto& [key, link] : firsts[node]) {
      fewer[node].push_back({link, key.first});
      bundles[link] = {alike[link] / members[node], alike[link] / members[key.first]};
    }
  }
  return {fewer, std::move(bundles)};
}

SwitchGraph::Ways SwitchGraph::towards(NodeId leaf) const {
  Approaches& approaches = approaches_[twins_[leaf]];
  if (!approaches.found) std::call_once(approaches.finding, [&] { find_approaches(leaf, approaches); });
  Ways ways;
  ways.runs_ = approaches.runs.data();
  ways.lists_ = {edges_.data(), arrivals_.data() + starts_[leaf], approaches.gathered.data()};
  return ways;
}

void SwitchGraph::find_approaches(NodeId leaf, Approaches& approaches) const {
  std::vector<int> distance(switches(), -1);
  std::vector<NodeId> queue;
  const auto reach = [&](NodeId from, int steps) {
    for (const Edge& edge : edges(from)) {
      if (distance[edge.to] < 0) distance[queue.emplace_back(edge.to)] = steps;
    }
  };
  reach(leaf, 0);
  // NOLINTNEXTLINE(modernize-loop-convert): the queue grows meanwhile.
  for (std::size_t next = 0; next < queue.size(); ++next) reach(queue[next], distance[queue[next]] + 1);

  const auto add = [&](Approaches::Among among, const Edge* list, std::span<const Edge> run) {
    constexpr std::uint32_t mask = (1U << 24U) - 1;
    approaches.runs.push_back({static_cast<std::uint32_t>(run.data() - list),
                               static_cast<std::uint32_t>(run.size()) & mask, among});
  };
  for (const NodeId node : ids<NodeId>(twins_)) {
    const std::span own = edges(node);
    const auto closer = [&](const Edge& edge) { return distance[edge.to] < distance[node]; };
    const auto first = std::ranges::find_if(own, closer);
    const std::span run(first, std::find_if_not(first, own.end(), closer));
    if (distance[node] == 0) {
      add(Approaches::Among::arrivals, edges(leaf).data(),
          std::ranges::equal_range(edges(leaf), node, {}, &Edge::to));
    } else if (const auto count = std::ranges::count_if(own, closer); count > std::ssize(run)) {
      std::ranges::copy_if(own, std::back_inserter(approaches.gathered), closer);
      add(Approaches::Among::gathered, approaches.gathered.data(),
          std::span(approaches.gathered).last(count));
    } else {
      add(Approaches::Among::edges, edges_.data(), run);
    }
  }
  approaches.found = true;
}

}  // namespace fabricprobe
