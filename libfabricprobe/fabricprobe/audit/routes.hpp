#pragma once

#include <vector>

#include "fabricprobe/network/network.hpp"
#include "fabricprobe/results/finding.hpp"

namespace fabricprobe {

/// Routes that do not arrive, and switches that spread their destinations unevenly over their uplinks.
/// Assumed routes have neither.
std::vector<Finding> audit_routes(const Network& network);

}  // namespace fabricprobe
