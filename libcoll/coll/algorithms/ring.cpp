#include "coll/algorithms/algorithms.hpp"

namespace coll {
namespace {

class Ring final : public Schedule {
 public:
  explicit Ring(int ranks)
      : Schedule({.collective = Collective::allreduce,
                  .ranks = ranks,
                  .rounds = std::max(1, 2 * (ranks - 1)),
                  .chunks = ranks,
                  .works_in_place = true}) {}

  [[nodiscard]] bool reduces(int index) const override { return index < shape().ranks - 1; }

 private:
  // Chunk c leaves rank c and travels round the ring. It gathers contributions on the first lap, and the
  // second lap hands out the result.
  void describe(Rank rank, int index, Round& round) const override {
    const int ranks = shape().ranks;
    if (ranks == 1) return round.copy(output(0), input(0));

    const int leaving = wrap(rank - index, ranks);
    const int arriving = wrap(leaving - 1, ranks);
    round.send(shifted(rank, 1), index == 0 ? input(leaving) : output(leaving));
    if (reduces(index)) {
      round.receive_reduce(shifted(rank, -1), output(arriving), input(arriving));
    } else {
      round.receive(shifted(rank, -1), output(arriving));
    }
  }
};

}  // namespace

std::unique_ptr<Schedule> ring_allreduce(int ranks) {
  return std::make_unique<Ring>(ranks);
}

}  // namespace coll
