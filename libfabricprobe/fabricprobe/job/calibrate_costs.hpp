#pragma once

#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/journal/finding.hpp"

namespace fabricprobe {

using HostPair = std::pair<std::string, std::string>;

/// Times the collective of `typical` between two hosts at every size, whole and as transfers alone, and
/// copies and sums on all hosts. Those whose sums are slow make findings. Throws Stall.
HostCosts calibrate_costs(Cluster& cluster, const Allocation& allocation, const HostPair& pair,
                          const Trial& typical, double node_gbs, std::vector<Finding>& findings);

}  // namespace fabricprobe
