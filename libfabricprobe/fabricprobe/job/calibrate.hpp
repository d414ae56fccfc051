#pragma once

#include "fabricprobe/job/rank_map.hpp"
#include "fabricprobe/journal/entry.hpp"

namespace fabricprobe {

/// What all the ranks of a node send at once, at most.
inline constexpr std::size_t largest_calibration_bytes = 32U << 20U;

/// Two hosts that exchange data.
using HostPair = std::pair<std::string, std::string>;

/// Measures each pair alone, and keeps the best figures so that one bad host cannot set the standard.
Calibration calibrate(Cluster& cluster, const RankMap& rank_map, const std::vector<HostPair>& pairs,
                      int per_node);

/// Grows `probe.bytes` until the fastest pair takes about `seconds`, or the size reaches `most_bytes`.
void fit_probe_size(Cluster& cluster, Probe& probe, double seconds, std::size_t most_bytes);

}  // namespace fabricprobe
