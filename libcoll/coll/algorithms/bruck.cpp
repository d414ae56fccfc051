#include <bit>

#include "coll/algorithms/algorithms.hpp"

namespace coll {
namespace {

/// The block that has `distance` places to go moves 2^j of them in the round of each bit j that is set.
/// Between moves it rests in the output, where the block with that distance will end up.
class Bruck final : public Schedule {
 public:
  explicit Bruck(int ranks)
      : Schedule({.collective = Collective::alltoall,
                  .ranks = ranks,
                  .rounds = 1 + static_cast<int>(std::bit_width(static_cast<unsigned>(ranks - 1))),
                  .chunks = ranks,
                  .scratch_chunks = 2 * (ranks / 2)}) {}

 private:
  template <typename Visit>
  void for_each_moving(int stride, const Visit& visit) const {
    int place = 0;
    for (int distance = stride; distance < shape().ranks; ++distance) {
      if (distance / stride % 2 == 1) visit(distance, place++);
    }
  }

  [[nodiscard]] int count_moving(int stride) const {
    return (shape().ranks / (2 * stride) * stride) + std::max(0, (shape().ranks % (2 * stride)) - stride);
  }

  void outline(Rank rank, int index, Round& round) const override {
    const int sent = index == 0 ? 0 : count_moving(1 << (index - 1));
    index == 0 ? round.copy(output(0), input(0))
               : round.send(shifted(rank, 1 << (index - 1)), scratch(0, sent));
    round.afterwards.push_back({output(0), input(0), {}, sent + count_moving(1 << index)});
  }

  // Round 0 only packs the first message. Every other round ends by unpacking its own and packing the next.
  void describe(Rank rank, int index, Round& round) const override {
    const int inbox = shape().ranks / 2;
    const int next_stride = 1 << index;
    if (index == 0) {
      round.copy(output(rank), input(rank));
    } else {
      int blocks = 0;
      for_each_moving(next_stride / 2, [&](int distance, int place) {
        round.then_copy(output(shifted(rank, -distance)), scratch(inbox + place));
        ++blocks;
      });
      round.send(shifted(rank, next_stride / 2), scratch(0, blocks));
      round.receive(shifted(rank, -next_stride / 2), scratch(inbox, blocks));
    }
    for_each_moving(next_stride, [&](int distance, int place) {
      const bool has_moved = distance % next_stride != 0;
      round.then_copy(scratch(place),
                      has_moved ? output(shifted(rank, -distance)) : input(shifted(rank, distance)));
    });
  }
};

}  // namespace

std::unique_ptr<Schedule> bruck_alltoall(int ranks) {
  return std::make_unique<Bruck>(ranks);
}

}  // namespace coll
