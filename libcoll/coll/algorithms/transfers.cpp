#include "coll/algorithms/algorithms.hpp"

namespace coll {
namespace {

/// What it receives is of no use, so it needs no copy of its input either.
Shape in_place(Shape shape) {
  shape.works_in_place = true;
  return shape;
}

class Transfers final : public Schedule {
 public:
  Transfers(std::shared_ptr<const Schedule> whole, const Locality& where)
      : Schedule(in_place(whole->shape())), whole_(std::move(whole)), where_{where.ranks, where.node} {}

  [[nodiscard]] bool reduces(int /*index*/) const override { return false; }

 private:
  void describe(Rank rank, int index, Round& round) const override {
    whole_->get(rank, index, round);
    strip(rank, round);
  }

  void outline(Rank rank, int index, Round& round) const override {
    whole_->get_outline(rank, index, round);
    strip(rank, round);
  }

  void strip(Rank rank, Round& round) const {
    round.copies.clear();
    round.afterwards.clear();
    const int node = where_.node_of(rank);
    std::erase_if(round.sends, [&](const Send& send) { return where_.node_of(send.to) == node; });
    std::erase_if(round.receives,
                  [&](const Receive& receive) { return where_.node_of(receive.from) == node; });
    for (Receive& receive : round.receives) receive.operand.reset();
  }

  std::shared_ptr<const Schedule> whole_;
  Locality where_;
};

}  // namespace

std::unique_ptr<Schedule> transfers_of(std::shared_ptr<const Schedule> whole, const Locality& locality) {
  return std::make_unique<Transfers>(std::move(whole), locality);
}

}  // namespace coll
