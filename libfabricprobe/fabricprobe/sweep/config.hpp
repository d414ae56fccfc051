#pragma once

#include <optional>

#include "fabricprobe/results/record.hpp"
#include "fabricprobe/sweep/grid.hpp"

// The records that say how a sweep was made.
namespace fabricprobe {

/// Everything that decides which points a sweep has and what they mean. A resumed sweep must have the same.
Record sweep_config(const SweepRequest& request, const Site& site, const Grid& grid);

/// The rates that predictions rest on, and the calibration behind them.
Record rates_record(const Site& site, const std::optional<Calibration>& calibration);

}  // namespace fabricprobe
