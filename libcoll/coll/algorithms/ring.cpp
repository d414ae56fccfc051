#include "coll/algorithms/algorithms.hpp"
#include "coll/algorithms/circle.hpp"

namespace coll {
namespace {

class Ring final : public Schedule {
 public:
  Ring(const std::vector<NodeRanks>& nodes, int ranks, int channels)
      : Schedule({.collective = Collective::allreduce,
                  .ranks = ranks,
                  .rounds = std::max(1, 2 * (ranks - 1)),
                  .chunks = ranks * channels,
                  .works_in_place = true}) {
    for (int channel = 0; channel < channels; ++channel) circles_.emplace_back(nodes, channel);
  }

  [[nodiscard]] bool reduces(int index) const override { return index < shape().ranks - 1; }

 private:
  // Chunk c leaves seat c and travels round the ring. It gathers contributions on the first lap, and the
  // second lap hands out the result.
  void describe(Rank rank, int index, Round& round) const override {
    const int ranks = shape().ranks;
    if (ranks == 1) return round.copy(output(0, shape().chunks), input(0, shape().chunks));

    int first = 0;
    for (const Circle& circle : circles_) {
      const int leaving = first + wrap(circle.seat(rank) - index, ranks);
      const int arriving = first + wrap(circle.seat(rank) - index - 1, ranks);
      round.send(circle.beside(rank, 1), index == 0 ? input(leaving) : output(leaving));
      if (reduces(index)) {
        round.receive_reduce(circle.beside(rank, -1), output(arriving), input(arriving));
      } else {
        round.receive(circle.beside(rank, -1), output(arriving));
      }
      first += ranks;
    }
  }

  std::vector<Circle> circles_;
};

}  // namespace

std::unique_ptr<Schedule> ring_allreduce(const std::vector<NodeRanks>& nodes, int channels) {
  return std::make_unique<Ring>(nodes, count_ranks(nodes), channels);
}

}  // namespace coll
