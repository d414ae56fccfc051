#pragma once

#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/journal/finding.hpp"

namespace fabricprobe {

using HostPair = std::pair<std::string, std::string>;

/// Times the collective of `typical` between two hosts at every size, whole and as transfers alone, and
/// copies and sums on all hosts. Those whose sums are slow make findings. Throws Stall.
HostCosts calibrate_costs(Cluster& cluster, const Allocation& allocation, const HostPair& pair,
                          const Trial& typical, double node_gbs, std::vector<Finding>& findings);

/// How many times as long as in its calibration the calibrated pair takes now.
struct Drift {
  double whole = 1;
  double transfers = 1;
};

/// At the size of the messages of `typical`. Throws Stall.
Drift measure_drift(Cluster& cluster, const Allocation& allocation, const Calibration& calibration,
                    const Trial& typical);

}  // namespace fabricprobe
