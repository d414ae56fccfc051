#pragma once

#include <utility>
#include <vector>

#include "fabricprobe/history/history.hpp"

namespace fabricprobe {

/// What a run measured that is worth following from night to night.
std::vector<std::pair<Gauge, double>> read_gauges(const Run& run);

}  // namespace fabricprobe
