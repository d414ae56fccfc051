#include <algorithm>

#include "coll/algorithms/algorithms.hpp"
#include "coll/algorithms/circle.hpp"

namespace coll {
namespace {

/// Every rank passes chunks to the next, in as many circles as there are channels.
class Ring : public Schedule {
 public:
  Ring(Collective collective, std::vector<Circle> circles, int laps, int scratch_per_channel = 0)
      : Schedule({.collective = collective,
                  .ranks = circles[0].size(),
                  .rounds = std::max(1, laps * (circles[0].size() - 1)),
                  .chunks = circles[0].size() * static_cast<int>(circles.size()),
                  .scratch_chunks = scratch_per_channel * static_cast<int>(circles.size()),
                  .works_in_place = true}),
        circles_(std::move(circles)) {}

 protected:
  /// A channel's part of a rank's block.
  [[nodiscard]] int chunk(Rank owner, int channel) const {
    return (owner * shape().chunks_per_block()) + channel;
  }

 private:
  virtual void pass(const Circle& circle, int channel, Rank rank, int index, Round& round) const = 0;

  void describe(Rank rank, int index, Round& round) const final {
    if (shape().ranks == 1) return round.copy(output(0, shape().chunks), input(0, shape().chunks));
    for (int channel = 0; const Circle& circle : circles_) pass(circle, channel++, rank, index, round);
  }

  std::vector<Circle> circles_;
};

class RingAllreduce final : public Ring {
 public:
  explicit RingAllreduce(std::vector<Circle> circles) : Ring(Collective::allreduce, std::move(circles), 2) {}

  [[nodiscard]] bool reduces(int index) const override { return index < shape().ranks - 1; }

 private:
  // Chunk c leaves seat c and travels round the ring. It gathers contributions on the first lap, and the
  // second lap hands out the result.
  void pass(const Circle& circle, int channel, Rank rank, int index, Round& round) const override {
    const int ranks = shape().ranks;
    const int leaving = (channel * ranks) + wrap(circle.seat(rank) - index, ranks);
    const int arriving = (channel * ranks) + wrap(circle.seat(rank) - index - 1, ranks);
    round.send(circle.beside(rank, 1), index == 0 ? input(leaving) : output(leaving));
    if (reduces(index)) {
      round.receive_reduce(circle.beside(rank, -1), output(arriving), input(arriving));
    } else {
      round.receive(circle.beside(rank, -1), output(arriving));
    }
  }
};

class RingAllgather final : public Ring {
 public:
  explicit RingAllgather(std::vector<Circle> circles) : Ring(Collective::allgather, std::move(circles), 1) {}

 private:
  // A block leaves its owner, and everyone on its way keeps it.
  void pass(const Circle& circle, int channel, Rank rank, int index, Round& round) const override {
    const Chunks leaving = output(chunk(circle.beside(rank, -index), channel));
    if (index == 0) round.copy(leaving, input(channel));
    round.send(circle.beside(rank, 1), index == 0 ? input(channel) : leaving);
    round.receive(circle.beside(rank, -1), output(chunk(circle.beside(rank, -index - 1), channel)));
  }
};

class RingReduceScatter final : public Ring {
 public:
  explicit RingReduceScatter(std::vector<Circle> circles)
      : Ring(Collective::reduce_scatter, std::move(circles), 1, 2) {}

 private:
  // A block starts just past its owner, and gathers contributions on its way there. A rank holds two such
  // sums: the one that arrives, and the one that leaves.
  void pass(const Circle& circle, int channel, Rank rank, int index, Round& round) const override {
    const auto own = [&](int step) { return input(chunk(circle.beside(rank, -step - 1), channel)); };
    const auto sum = [&](int step) { return scratch_like((2 * channel) + (step % 2), own(step)); };
    round.send(circle.beside(rank, 1), index == 0 ? own(index) : sum(index));
    round.receive_reduce(circle.beside(rank, -1),
                         index + 1 == shape().rounds ? output(channel) : sum(index + 1), own(index + 1));
  }
};

class Sendrecv final : public Schedule {
 public:
  explicit Sendrecv(int ranks) : Schedule({.collective = Collective::sendrecv, .ranks = ranks}) {}

 private:
  void describe(Rank rank, int /*index*/, Round& round) const override {
    if (shape().ranks == 1) return round.copy(output(0), input(0));
    round.send(shifted(rank, 1), input(0));
    round.receive(shifted(rank, -1), output(0));
  }
};

std::unique_ptr<Schedule> ring_of(Collective collective, std::vector<Circle> circles) {
  if (traits(collective).gathers) return std::make_unique<RingAllgather>(std::move(circles));
  if (traits(collective).scatters) return std::make_unique<RingReduceScatter>(std::move(circles));
  return std::make_unique<RingAllreduce>(std::move(circles));
}

}  // namespace

std::unique_ptr<Schedule> ring(Collective collective, const std::vector<NodeRanks>& nodes, int channels) {
  std::vector<Circle> circles;
  circles.reserve(channels);
  for (int channel = 0; channel < channels; ++channel) circles.emplace_back(nodes, channel);
  return ring_of(collective, std::move(circles));
}

std::unique_ptr<Schedule> rail_ring(Collective collective, std::vector<NodeRanks> nodes) {
  const std::size_t channels = std::ranges::max(nodes, {}, &NodeRanks::size).size();
  std::vector<Circle> circles;
  for (std::size_t channel = 0; channel < channels; ++channel) {
    std::vector<NodeRanks> seated = nodes;
    for (std::size_t i = 1; i < seated.size(); i += 2) std::ranges::reverse(seated[i]);
    circles.emplace_back(seated);
    for (NodeRanks& node : nodes) std::ranges::rotate(node, node.begin() + 1);
  }
  return ring_of(collective, std::move(circles));
}

std::unique_ptr<Schedule> direct_sendrecv(int ranks) {
  return std::make_unique<Sendrecv>(ranks);
}

}  // namespace coll
