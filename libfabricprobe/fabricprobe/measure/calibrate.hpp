#pragma once

#include "fabricprobe/measure/roster.hpp"

namespace fabricprobe {

/// What all the ranks of a node send at once, at most.
inline constexpr std::size_t largest_calibration_bytes = 32U << 20U;

struct Calibration {
  double node_gbs = 0;  ///< Out of one host, while as much comes in.
  double latency_us = 0;
};

/// Two hosts that exchange data.
using Couple = std::pair<std::string, std::string>;

/// Measures each couple alone, and keeps the best figures so that one bad host cannot set the standard.
Calibration calibrate(Cluster& cluster, const Roster& roster, const std::vector<Couple>& couples,
                      int per_node);

/// Grows `probe.bytes` until the fastest pair takes about `seconds`, or the size reaches `most_bytes`.
void fit_probe_size(Cluster& cluster, Probe& probe, double seconds, std::size_t most_bytes);

}  // namespace fabricprobe
