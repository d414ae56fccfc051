#pragma once

#include <bit>
#include <vector>

#include "coll/executor/group.hpp"
#include "coll/transport/waiter.hpp"

namespace coll {

/// A dissemination barrier: in step k each rank signals the one 2^k places ahead.
class Barrier {
 public:
  Barrier(const Group& group, const Patience& patience);

  /// How many messages follow one another in a barrier of `ranks`.
  static constexpr int steps(int ranks) { return std::bit_width(static_cast<unsigned>(ranks - 1)); }

  /// Returns once every rank has arrived, with the largest value that any of them brought. Throws Timeout.
  double max(double value);
  void wait() { max(0); }
  void show_life() const { patience_.show_life(); }

 private:
  struct Step {
    WorldRank to;
    WorldRank from;
  };

  Transport* transport_;
  Patience patience_;
  std::vector<Step> steps_;
};

}  // namespace coll
