#pragma once

#include <vector>

#include "fabricprobe/fabric/fabric.hpp"

// Finds the tree in a graph of cables. No dump says which switches are leaves and which are spines.
namespace fabricprobe {

/// Sets `Node::level`.
void assign_levels(std::vector<Node>& nodes, const std::vector<Link>& links);

/// The switches with endpoints in node order, except that each subtree is kept together.
std::vector<NodeId> leaves_in_tree_order(const std::vector<Node>& nodes, const std::vector<Link>& links);

}  // namespace fabricprobe
