#include "fabricprobe/topology/builder.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace fabricprobe {
namespace {

/// Sites plug storage and management hosts into spare spine ports. Such a spine gives itself away by being
/// cabled to several switches that each have far more endpoints.
bool is_edge_switch(const Node& node, const std::vector<Node>& nodes, const std::vector<Link>& links) {
  if (!node.is_switch() || node.endpoints.empty()) return false;
  std::set<NodeId> fuller;
  for (const LinkId link : node.links) {
    const Node& peer = nodes[links[link].to];
    if (peer.is_switch() && peer.endpoints.size() >= 2 * node.endpoints.size()) fuller.insert(links[link].to);
  }
  return fuller.size() < 2;
}

/// Disjoint sets, each named by its least member.
class Subtrees {
 public:
  explicit Subtrees(std::size_t size) : parent_(size) { std::iota(parent_.begin(), parent_.end(), 0); }

  int find(int node) {
    while (parent_[node] != node) node = parent_[node] = parent_[parent_[node]];
    return node;
  }

  void join(int a, int b) {
    const auto [least, other] = std::minmax({find(a), find(b)});
    parent_[other] = least;
  }

 private:
  std::vector<int> parent_;
};

}  // namespace

void assign_levels(std::vector<Node>& nodes, const std::vector<Link>& links) {
  std::vector<NodeId> queue;
  for (NodeId id(0); id < std::ssize(nodes); ++id) {
    if (is_edge_switch(nodes[id], nodes, links)) queue.push_back(id);
  }
  for (const NodeId edge : queue) nodes[edge].level = 1;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const Node& node = nodes[queue[next]];
    for (const LinkId link : node.links) {
      Node& peer = nodes[links[link].to];
      if (!peer.is_switch() || peer.level != 0) continue;
      peer.level = node.level + 1;
      queue.push_back(links[link].to);
    }
  }
  // Switches that no endpoint can reach.
  for (Node& node : nodes) node.level = node.is_switch() ? std::max(node.level, 1) : 0;
}

std::vector<NodeId> leaves_in_tree_order(const std::vector<Node>& nodes, const std::vector<Link>& links) {
  std::vector<NodeId> leaves;
  for (NodeId id(0); id < std::ssize(nodes); ++id) {
    if (nodes[id].is_switch() && !nodes[id].endpoints.empty()) leaves.push_back(id);
  }
  // Join the tree up one level at a time. After each, a stable sort gathers the leaves of every subtree, at
  // the place of its first.
  constexpr int deepest_real_tree = 8;
  Subtrees subtrees(nodes.size());
  std::vector<std::size_t> place(nodes.size());
  for (int level = 2; level <= deepest_real_tree; ++level) {
    for (const Link& link : links) {
      if (nodes[link.to].level == level && nodes[link.from].level == level - 1)
        subtrees.join(link.from, link.to);
    }
    for (std::size_t i = leaves.size(); i-- > 0;) place[subtrees.find(leaves[i])] = i;
    std::ranges::stable_sort(leaves, {}, [&](NodeId leaf) { return place[subtrees.find(leaf)]; });
  }
  return leaves;
}

}  // namespace fabricprobe
