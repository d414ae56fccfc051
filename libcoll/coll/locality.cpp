#include "coll/locality.hpp"

#include <map>
#include <tuple>

namespace coll {

std::vector<LeafRanks> group_by_leaf(const Locality& locality) {
  // A node with several adapters is on several leaves, and counts as being where its first rank is.
  std::map<int, NodeRanks> nodes;
  for (Rank rank(0); rank < locality.ranks; ++rank) nodes[locality.node_of(rank)].push_back(rank);
  std::map<int, std::map<std::pair<int, Rank>, NodeRanks>> leaves;
  for (auto& [node, ranks] : nodes) {
    const Rank first = ranks.front();
    const int port = locality.port.empty() ? 0 : locality.port[first];
    leaves[locality.leaf.empty() ? 0 : locality.leaf[first]][{port, first}] = std::move(ranks);
  }

  std::vector<LeafRanks> grouped;
  for (auto& [leaf, members] : leaves) {
    grouped.emplace_back();
    for (auto& [place, ranks] : members) grouped.back().push_back(std::move(ranks));
  }
  return grouped;
}

std::vector<NodeRanks> group_by_node(const Locality& locality) {
  std::vector<NodeRanks> nodes;
  for (const LeafRanks& leaf : group_by_leaf(locality)) nodes.insert(nodes.end(), leaf.begin(), leaf.end());
  return nodes;
}

std::vector<NodeRanks> runs_of_nodes(const Locality& locality) {
  std::vector<NodeRanks> runs;
  for (Rank rank(0); rank < locality.ranks; ++rank) {
    if (rank == 0 || locality.node_of(rank) != locality.node_of(Rank(rank - 1))) runs.emplace_back();
    runs.back().push_back(rank);
  }
  return runs;
}

}  // namespace coll
