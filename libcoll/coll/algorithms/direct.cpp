// The alltoalls that send every block straight to its owner, in a fixed pattern.
#include <bit>

#include "coll/algorithms/algorithms.hpp"
#include "coll/algorithms/circle.hpp"

namespace coll {
namespace {

class Direct : public Schedule {
 public:
  Direct(int ranks, int rounds)
      : Schedule({.collective = Collective::alltoall,
                  .ranks = ranks,
                  .rounds = std::max(1, rounds),
                  .chunks = ranks}) {}

 protected:
  static void exchange(Rank to, Rank from, Round& round) {
    round.send(to, input(to));
    round.receive(from, output(from));
  }

 private:
  virtual void pair_up(Rank rank, int index, Round& round) const = 0;

  void describe(Rank rank, int index, Round& round) const final {
    if (index == 0) round.copy(output(rank), input(rank));
    if (shape().ranks > 1) pair_up(rank, index, round);
  }
};

class Shift final : public Direct {
 public:
  explicit Shift(Circle circle) : Direct(circle.size(), circle.size() - 1), circle_(std::move(circle)) {}

 private:
  void pair_up(Rank rank, int index, Round& round) const override {
    exchange(circle_.beside(rank, index + 1), circle_.beside(rank, -index - 1), round);
  }

  Circle circle_;
};

class Pairwise final : public Direct {
 public:
  explicit Pairwise(int ranks) : Direct(ranks, ranks % 2 == 0 ? ranks - 1 : ranks) {}

 private:
  // With a power of two, partners differ by XOR. Otherwise it is a round-robin tournament on an odd number of
  // seats, where the one who would meet itself sits out or, with an even number of ranks, meets the last.
  void pair_up(Rank rank, int index, Round& round) const override {
    const auto ranks = static_cast<unsigned>(shape().ranks);
    const int seats = shape().rounds;
    int partner = wrap((2 * index) - rank, seats);
    if (std::has_single_bit(ranks)) {
      partner = static_cast<int>(static_cast<unsigned>(rank) ^ (index + 1U));
    } else if (rank == seats) {
      partner = index;
    } else if (partner == rank) {
      partner = seats;
    }
    if (partner < shape().ranks) exchange(Rank(partner), Rank(partner), round);
  }
};

class Linear final : public Direct {
 public:
  Linear(int ranks, int window) : Direct(ranks, (ranks - 2 + window) / window), window_(window) {}

 private:
  void pair_up(Rank rank, int index, Round& round) const override {
    for (int step = (index * window_) + 1; step <= (index + 1) * window_ && step < shape().ranks; ++step) {
      exchange(shifted(rank, -step), shifted(rank, step), round);
    }
  }

  int window_;
};

class Incast final : public Direct {
 public:
  explicit Incast(int ranks) : Direct(ranks, 1) {}

 private:
  void pair_up(Rank rank, int /*index*/, Round& round) const override {
    if (rank != 0) return round.send(Rank(0), input(0));
    for (Rank from(1); from < shape().ranks; ++from) round.receive(from, output(from));
  }
};

}  // namespace

std::unique_ptr<Schedule> incast(int ranks) {
  return std::make_unique<Incast>(ranks);
}

std::unique_ptr<Schedule> shift_alltoall(const std::vector<NodeRanks>& nodes) {
  return std::make_unique<Shift>(Circle(nodes));
}

std::unique_ptr<Schedule> pairwise_alltoall(int ranks) {
  return std::make_unique<Pairwise>(ranks);
}

std::unique_ptr<Schedule> linear_alltoall(int ranks, int window) {
  return std::make_unique<Linear>(ranks, std::min(window, ranks));
}

}  // namespace coll
