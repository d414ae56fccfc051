#pragma once

#include <functional>
#include <vector>

#include "coll/index.hpp"

namespace coll {

/// A flow's claim on something that flows share, such as a link. A load of 1 fills it.
struct Claim {
  int resource = 0;
  float load = 1;
};

/// Where the ranks of a group are, in plain numbers. Whatever is empty is unknown.
struct Locality {
  int ranks = 1;
  std::vector<int> node;  ///< By rank. If unknown, each rank is a node of its own.
  std::vector<int> leaf;  ///< By rank. Leaves with near numbers should be near each other.
  std::vector<int> port;  ///< By rank: where on its leaf the node is cabled.
  /// Appends what a flow between two ranks occupies. Resources are numbered from 0.
  std::function<void(Rank from, Rank to, std::vector<Claim>& claims)> route;

  [[nodiscard]] int node_of(Rank rank) const { return node.empty() ? +rank : node[rank]; }
};

/// The ranks of one node, of one leaf's nodes, and of all leaves.
using NodeRanks = std::vector<Rank>;
using LeafRanks = std::vector<NodeRanks>;

/// The ranks by leaf, by port and by node. Within a node they keep their order.
std::vector<LeafRanks> group_by_leaf(const Locality& locality);
/// The same, without the leaves' boundaries.
std::vector<NodeRanks> group_by_node(const Locality& locality);
/// The nodes in rank order: each run of consecutive ranks on one node.
std::vector<NodeRanks> runs_of_nodes(const Locality& locality);

}  // namespace coll
