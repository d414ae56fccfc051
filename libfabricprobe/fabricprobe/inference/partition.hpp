#pragma once

#include <vector>

namespace fabricprobe {

/// What two items cost together, as a logarithm: the mean of some readings.
struct PairCost {
  int a = 0;
  int b = 0;
  float cost = 0;
  float readings = 1;
};

/// What a fit leaves unexplained.
struct Scatter {
  double squares = 0;
  double freedom = 0;
};

/// Groups such that a pair costs what each of its items adds, less `gap` if they are in one group.
struct Partition {
  /// What is less is not worth telling apart, however plain it is.
  static constexpr double least_gap = 0.03;

  std::vector<int> group;  ///< By item.
  std::vector<double> own_cost;
  double gap = 0;
  /// By how many nats that explains the costs better than no groups do, beyond what it takes to say who is
  /// where. The best partition of noise gets less than none.
  double evidence = 0;
  Scatter scatter;

  [[nodiscard]] bool is_real() const { return gap >= least_gap && evidence > 7; }
};

/// The best that a local search finds. Each pair is listed at most once. A few pairs say little of their own
/// noise, so `known` may be that of others like them.
Partition find_partition(int items, const std::vector<PairCost>& pairs, const Scatter& known = {});

/// The costs that go with these groups.
Partition fit_partition(std::vector<int> group, const std::vector<PairCost>& pairs);

}  // namespace fabricprobe
