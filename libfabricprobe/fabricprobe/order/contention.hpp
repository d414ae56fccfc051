#pragma once

#include <cstddef>
#include <vector>

#include "fabricprobe/order/pool.hpp"

namespace fabricprobe {

/// The lockstep time of a lineup in which, for each of some shifts, every host sends to the one that many
/// places ahead. Exchanging two hosts updates it by rerouting only their flows.
///
/// A round lasts as long as its busiest link, but under a plain maximum most moves would change nothing. So
/// each round counts as the 8-norm of its overloaded links, which is near the maximum and still rewards every
/// repair.
class Contention {
 public:
  /// The first `nodes` members of `lineup` take part, and the rest of the pool waits behind them.
  Contention(Pool& pool, Lineup lineup, int nodes, std::vector<int> shifts);

  /// 1 if nothing slows any round.
  [[nodiscard]] double slowdown() const;
  [[nodiscard]] const Lineup& lineup() const { return lineup_; }
  /// How many links have been updated so far: a measure of effort that is the same on every machine.
  [[nodiscard]] std::size_t work() const { return work_; }

  /// `place` takes part; `other` need not.
  void exchange(int place, int other);

 private:
  void add_flows_of(int place, int other, float sign);
  void add_flow(std::size_t round, int from, int to, float sign);

  Pool* pool_;
  Lineup lineup_;
  int nodes_;
  std::vector<int> shifts_;
  std::vector<int> column_;        ///< By link.
  std::vector<double> costs_;      ///< By column.
  std::vector<float> loads_;       ///< By round, then column.
  std::vector<double> penalties_;  ///< By round.
  double slow_hosts_ = 0;          ///< A penalty on every round.
  std::size_t work_ = 0;
};

}  // namespace fabricprobe
