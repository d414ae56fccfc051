#include "coll/algorithms/algorithms.hpp"

namespace coll {
namespace {

class Shift final : public Schedule {
 public:
  explicit Shift(int ranks)
      : Schedule({.collective = Collective::alltoall,
                  .ranks = ranks,
                  .rounds = std::max(1, ranks - 1),
                  .chunks = ranks}) {}

 private:
  void describe(Rank rank, int index, Round& round) const override {
    if (index == 0) round.copy(output(rank), input(rank));
    if (shape().ranks == 1) return;

    const Rank ahead = shifted(rank, index + 1);
    const Rank behind = shifted(rank, -index - 1);
    round.send(ahead, input(ahead));
    round.receive(behind, output(behind));
  }
};

}  // namespace

std::unique_ptr<Schedule> shift_alltoall(int ranks) {
  return std::make_unique<Shift>(ranks);
}

}  // namespace coll
