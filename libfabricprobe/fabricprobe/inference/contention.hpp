#pragma once

#include <vector>

#include "fabricprobe/inference/grouping.hpp"

namespace fabricprobe {

/// Between two hosts, by their places.
struct TimedStream {
  int from = 0;
  int to = 0;
  double bytes = 0;
  double seconds = 0;
};
/// Streams that ran at once, at most one from each host and one to each.
using StreamRound = std::vector<TimedStream>;

/// Each stream's time, as a cost.
std::vector<PairCost> costs_of(const std::vector<StreamRound>& rounds);

/// The leaves, from rounds of random pairs that would all take equally long on one switch. A stream within a
/// leaf never collides, and two that leave one leaf by the same uplink are slow together.
Grouping find_groups(int hosts, const std::vector<StreamRound>& rounds);

}  // namespace fabricprobe
