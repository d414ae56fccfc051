#include <array>

#include "coll/algorithms/algorithms.hpp"

namespace coll {
namespace {

/// One number for each level: within the node, within the leaf, and among the leaves.
using Digits = std::array<int, 3>;

/// Chunks are numbered by three digits. At each level a group deals that level's digits out to its members in
/// equal runs, and a member reduces the chunks that it is dealt. Groups may differ in size: a small one deals
/// longer runs.
class HierarchicalAllreduce final : public Schedule {
 public:
  HierarchicalAllreduce(const std::vector<LeafRanks>& leaves, int ranks, const Digits& base)
      : Schedule({.collective = Collective::allreduce,
                  .ranks = ranks,
                  .rounds = 1 + (2 * (base[0] + base[1] + base[2] - 3)),
                  .chunks = base[0] * base[1] * base[2],
                  .works_in_place = true}),
        leaves_(leaves),
        base_(base),
        places_(ranks) {
    for (int leaf = 0; leaf < std::ssize(leaves); ++leaf) {
      for (int node = 0; node < std::ssize(leaves[leaf]); ++node) {
        for (int local = 0; local < std::ssize(leaves[leaf][node]); ++local)
          places_[leaves[leaf][node][local]] = {local, node, leaf};
      }
    }
  }

  [[nodiscard]] bool reduces(int index) const override { return 2 * index < shape().rounds; }

 private:
  [[nodiscard]] int group_size(const Digits& place, int level) const {
    const LeafRanks& leaf = leaves_[place[2]];
    return static_cast<int>(std::array{leaf[place[1]].size(), leaf.size(), leaves_.size()}.at(level));
  }

  /// The first digit that a member is dealt, or with `next` the first that it is not.
  [[nodiscard]] int dealt(const Digits& place, int level, int next = 0) const {
    const int size = group_size(place, level);
    return (((place.at(level) + next) * base_.at(level)) + size - 1) / size;
  }

  /// The rank that holds a chunk on behalf of the node or leaf that `place` is in at this level.
  [[nodiscard]] Rank holder(Digits place, int level, const Digits& chunk) const {
    for (int lower = level - 1; lower >= 0; --lower) {
      Digits probe = place;
      std::fill_n(probe.begin(), lower + 1, 0);
      place.at(lower) = chunk.at(lower) * group_size(probe, lower) / base_.at(lower);
    }
    return leaves_[place[2]][place[1]][place[0]];
  }

  /// Calls `visit` with each range of the chunks that this rank holds and that `owner` is dealt at this
  /// level, and with the rank that holds them for `peer`.
  template <typename Visit>
  void for_each_range(const Digits& own, int level, int owner, int peer, const Visit& visit) const {
    Digits dealt_to = own;
    dealt_to.at(level) = owner;
    Digits partner = own;
    partner.at(level) = peer;
    const auto size = [&](int digit) { return std::array{base_[1] * base_[2], base_[2], 1}.at(digit); };
    const int begin = level == 2 ? owner : dealt(dealt_to, level);
    const int end = level == 2 ? owner + 1 : dealt(dealt_to, level, 1);
    for (int a = level > 0 ? dealt(own, 0) : 0; a < (level > 0 ? dealt(own, 0, 1) : 1); ++a) {
      for (int b = level > 1 ? dealt(own, 1) : 0; b < (level > 1 ? dealt(own, 1, 1) : 1); ++b) {
        const int first = (a * size(0)) + (b * size(1)) + (begin * size(level));
        visit(holder(partner, level, {a, b, 0}), output(first, (end - begin) * size(level)));
      }
    }
  }

  // After a round of copying, each level's members trade with those 1, 2, ... places on. The gather runs the
  // same rounds backwards.
  void describe(Rank rank, int index, Round& round) const override {
    if (index == 0) return round.copy(output(0, shape().chunks), input(0, shape().chunks));
    int distance = reduces(index) ? index : shape().rounds - index;
    int level = 0;
    for (; distance >= base_.at(level); ++level) distance -= base_.at(level) - 1;

    const Digits& own = places_[rank];
    const int size = group_size(own, level);
    if (distance >= size) return;
    const int self = own.at(level);
    const int ahead = wrap(self + distance, size);
    const int behind = wrap(self - distance, size);
    for_each_range(own, level, reduces(index) ? ahead : self, ahead,
                   [&](Rank peer, const Chunks& chunks) { round.send(peer, chunks); });
    for_each_range(own, level, reduces(index) ? self : behind, behind, [&](Rank peer, const Chunks& chunks) {
      reduces(index) ? round.receive_reduce(peer, chunks, chunks) : round.receive(peer, chunks);
    });
  }

  std::vector<LeafRanks> leaves_;
  Digits base_;
  std::vector<Digits> places_;  ///< By rank.
};

}  // namespace

std::unique_ptr<Schedule> hierarchical_allreduce(const std::vector<LeafRanks>& leaves) {
  Digits base{1, 1, static_cast<int>(leaves.size())};
  int ranks = 0;
  for (const LeafRanks& leaf : leaves) {
    base[1] = std::max(base[1], static_cast<int>(leaf.size()));
    for (const NodeRanks& node : leaf) {
      base[0] = std::max(base[0], static_cast<int>(node.size()));
      ranks += static_cast<int>(node.size());
    }
  }
  return std::make_unique<HierarchicalAllreduce>(leaves, ranks, base);
}

}  // namespace coll
