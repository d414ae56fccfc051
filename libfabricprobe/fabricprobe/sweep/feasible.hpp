#pragma once

#include "fabricprobe/hardware/hardware.hpp"
#include "fabricprobe/sweep/grid.hpp"

namespace fabricprobe {

/// Refuses a sweep that the ranks cannot run, before any of them allocates. Throws InputError.
void check_feasible(const SweepRequest& request, const Site& site, const Grid& grid,
                    const Hardware& hardware);

}  // namespace fabricprobe
