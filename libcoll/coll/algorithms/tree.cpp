#include <array>

#include "coll/algorithms/algorithms.hpp"
#include "coll/algorithms/circle.hpp"
#include "coll/algorithms/double_tree.hpp"

namespace coll {
namespace {

struct Joint {
  Rank parent;
  std::vector<Rank> children;  ///< At most three: the next of its chain, and two other nodes.
  int depth = 0;
};

struct Tree {
  std::vector<Joint> joints;  ///< By rank.
  int height = 0;
};

/// Each node's first rank joins the tree, and its other ranks hang from it in a chain.
Tree grow(int which, const std::vector<NodeRanks>& nodes) {
  const auto count = static_cast<int>(nodes.size());
  Tree tree{std::vector<Joint>(count_ranks(nodes))};
  for (int node = 0; node < count; ++node) {
    const int parent = tree_parent(which, node, count);
    int depth = 0;
    for (int above = parent; above >= 0; above = tree_parent(which, above, count)) ++depth;
    Rank above = parent < 0 ? Rank() : nodes[parent].front();
    for (const Rank rank : nodes[node]) {
      tree.joints[rank].parent = above;
      tree.joints[rank].depth = depth;
      if (above.valid()) tree.joints[above].children.push_back(rank);
      tree.height = std::max(tree.height, depth++);
      above = rank;
    }
  }
  return tree;
}

class DoubleTree final : public Schedule {
 public:
  DoubleTree(std::array<Tree, 2> trees, int slices)
      : Schedule({.collective = Collective::allreduce,
                  .ranks = static_cast<int>(trees[0].joints.size()),
                  .rounds = std::max(1, (2 * std::max(trees[0].height, trees[1].height)) + slices - 1),
                  .chunks = 2 * slices,
                  .scratch_chunks = 4,
                  .works_in_place = true}),
        trees_(std::move(trees)),
        slices_(slices) {}

 private:
  void describe(Rank rank, int index, Round& round) const override {
    if (shape().ranks > 1) {
      for (const int which : {0, 1}) describe_tree(which, rank, index, round);
    } else if (index == 0) {
      round.copy(output(0, shape().chunks), input(0, shape().chunks));
    }
  }

  // Slice s leaves the deepest ranks in round s, climbs one level in each round, and comes down again the
  // same way.
  void describe_tree(int which, Rank rank, int index, Round& round) const {
    const int height = trees_.at(which).height;
    const Joint& joint = trees_.at(which).joints[rank];
    const auto passing = [&](int delay) {
      const int slice = index - delay;
      return slice >= 0 && slice < slices_ ? std::optional((which * slices_) + slice) : std::nullopt;
    };

    if (const auto chunk = passing(height - joint.depth); chunk && joint.parent.valid()) {
      round.send(joint.parent, joint.children.empty() ? input(*chunk) : output(*chunk));
    }
    if (const auto chunk = passing(height + joint.depth)) {
      for (const Rank child : joint.children) round.send(child, output(*chunk));
    }
    if (const auto chunk = passing(height - joint.depth - 1); chunk && !joint.children.empty()) {
      round.receive_reduce(joint.children[0], output(*chunk), input(*chunk));
      for (int i = 1; i < std::ssize(joint.children); ++i) {
        const Chunks landing = scratch_like((2 * which) + i - 1, output(*chunk));
        round.receive(joint.children[i], landing);
        round.then_reduce(output(*chunk), output(*chunk), landing);
      }
    }
    if (const auto chunk = passing(height + joint.depth - 1); chunk && joint.parent.valid()) {
      round.receive(joint.parent, output(*chunk));
    }
  }

  std::array<Tree, 2> trees_;
  int slices_;
};

}  // namespace

std::unique_ptr<Schedule> tree_allreduce(const std::vector<NodeRanks>& nodes, int slices) {
  return std::make_unique<DoubleTree>(std::array{grow(0, nodes), grow(1, nodes)}, slices);
}

}  // namespace coll
