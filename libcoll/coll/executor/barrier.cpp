#include "coll/executor/barrier.hpp"

#include <algorithm>

namespace coll {

Barrier::Barrier(const Group& group, const Patience& patience)
    : transport_(&group.transport()), patience_(patience) {
  const auto neighbour = [&](int distance) {
    return group[Rank(wrap(group.self() + distance, group.size()))];
  };
  std::vector<WorldRank> peers;
  for (int distance = 1; distance < group.size(); distance *= 2) {
    steps_.push_back({.to = neighbour(distance), .from = neighbour(-distance)});
    peers.insert(peers.end(), {steps_.back().to, steps_.back().from});
  }
  transport_->connect(peers, patience_);
  transport_->reserve(2);
}

double Barrier::max(double value) {
  constexpr Slot receiving(0);
  constexpr Slot sending(1);
  for (const Step& step : steps_) {
    double theirs = 0;
    transport_->post_receive(receiving, step.from, std::as_writable_bytes(std::span(&theirs, 1)));
    transport_->post_send(sending, step.to, std::as_bytes(std::span(&value, 1)));

    bool received = false;
    bool sent = false;
    for (Waiter waiter(patience_); !received || !sent;) {
      const auto completed = transport_->poll();
      for (const Slot slot : completed) (slot == receiving ? received : sent) = true;
      if (completed.empty() && !waiter.idle(received ? step.to : step.from)) {
        transport_->abandon();
        waiter.give_up({received ? step.to : step.from});
      }
    }
    value = std::max(value, theirs);
  }
  return value;
}

}  // namespace coll
