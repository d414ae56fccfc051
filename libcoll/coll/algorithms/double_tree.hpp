#pragma once

#include <cstdint>

namespace coll {

/// How NCCL derives its second tree from the first.
enum class TreeRule : std::uint8_t {
  current,  ///< From NCCL 2.8: mirrored for an even number of nodes, and shifted by one for an odd number.
  older,    ///< NCCL 2.5 to 2.7: the other way round.
};

/// A node's parent in tree 0 or 1 of NCCL's double binary tree, or -1 for the root.
///
/// In the first tree node 0 is the root, and a node whose lowest set bit is b hangs under (node - b) | 2b, or
/// under node - b if that is out of range.
constexpr int tree_parent(int tree, int node, int nodes, TreeRule rule = TreeRule::current) {
  const bool mirrored = (nodes % 2 == 0) == (rule == TreeRule::current);
  const int shift = tree == 1 && !mirrored ? 1 : 0;
  const auto relabel = [&](int index, int by) {
    return tree == 1 && mirrored ? nodes - 1 - index : (index + by + nodes) % nodes;
  };

  const auto place = static_cast<unsigned>(relabel(node, -shift));
  if (place == 0) return -1;
  const unsigned bit = place & (~place + 1);
  const unsigned above = (place - bit) | (2 * bit);
  return relabel(static_cast<int>(above < static_cast<unsigned>(nodes) ? above : place - bit), shift);
}

}  // namespace coll
