// Recursive halving cuts the ranks in two, again and again, and the halves trade what belongs to each other.
// Recursive doubling takes the same steps backwards.
#include <algorithm>
#include <bit>
#include <tuple>

#include "coll/algorithms/algorithms.hpp"

namespace coll {
namespace {

/// Consecutive ranks, or their blocks.
struct Half {
  int first = 0;
  int count = 0;
};

/// One cut, as one rank sees it. Of an odd number, the last has no partner, and is a guest of the last of the
/// lower half.
struct Cut {
  Half own;
  Half other;  ///< Empty if the rank was alone already.
  Rank partner;
  Rank guest;
  Rank host;

  Cut(int ranks, Rank rank, int depth) : own{0, ranks} {
    for (int level = 0; level <= depth; ++level) {
      const Half lower{own.first, own.count / 2};
      const Half upper{lower.first + lower.count, own.count - lower.count};
      std::tie(own, other) = rank < upper.first ? std::pair(lower, upper) : std::pair(upper, lower);
    }
    if (other.count == 0) return;
    const int place = rank - own.first;
    (place < other.count ? partner : host) = Rank(other.first + std::min(place, other.count - 1));
    if (place == own.count - 1 && other.count > own.count) guest = Rank(other.first + own.count);
  }
};

Shape shape_of(Collective collective, int ranks, int scratch_chunks) {
  return {.collective = collective,
          .ranks = ranks,
          .rounds = std::max(1, static_cast<int>(std::bit_width(static_cast<unsigned>(ranks - 1)))),
          .chunks = ranks,
          .scratch_chunks = scratch_chunks,
          .works_in_place = true};
}

class Doubling final : public Schedule {
 public:
  explicit Doubling(int ranks) : Schedule(shape_of(Collective::allgather, ranks, 0)) {}

 private:
  void describe(Rank rank, int index, Round& round) const override {
    if (index == 0) round.copy(output(rank), input(0));
    const Cut cut(shape().ranks, rank, shape().rounds - 1 - index);
    for (const Rank to : {cut.partner, cut.guest}) {
      if (to.valid()) round.send(to, cut.own.count == 1 ? input(0) : output(cut.own.first, cut.own.count));
    }
    for (const Rank from : {cut.partner, cut.host}) {
      if (from.valid()) round.receive(from, output(cut.other.first, cut.other.count));
    }
  }
};

/// The scratch has room for the sums of half the blocks, and after those for a guest's.
class Halving final : public Schedule {
 public:
  explicit Halving(int ranks)
      : Schedule(shape_of(Collective::reduce_scatter, ranks, ranks > 2 ? ranks : 0)) {}

 private:
  void describe(Rank rank, int index, Round& round) const override {
    const int ranks = shape().ranks;
    const int base = Cut(ranks, rank, 0).own.first;
    const auto sums = [&](const Half& half) { return scratch(half.first - base, half.count); };
    const auto so_far = [&](const Half& half) {
      return index == 0 ? input(half.first, half.count) : sums(half);
    };
    const Cut cut(ranks, rank, index);
    const Chunks target = cut.own.count == 1 ? output(0) : sums(cut.own);

    for (const Rank to : {cut.partner, cut.host}) {
      if (to.valid()) round.send(to, so_far(cut.other));
    }
    if (cut.partner.valid()) {
      round.receive_reduce(cut.partner, target, so_far(cut.own));
    } else if (index == 0) {
      round.copy(target, so_far(cut.own));
    }
    if (cut.guest.valid()) {
      const Chunks landing = scratch((ranks + 1) / 2, cut.own.count);
      round.receive(cut.guest, landing);
      round.then_reduce(target, target, landing);
    }
  }
};

}  // namespace

std::unique_ptr<Schedule> recursive_allgather(int ranks) {
  return std::make_unique<Doubling>(ranks);
}

std::unique_ptr<Schedule> recursive_reduce_scatter(int ranks) {
  return std::make_unique<Halving>(ranks);
}

}  // namespace coll
