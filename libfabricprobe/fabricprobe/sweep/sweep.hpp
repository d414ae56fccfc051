#pragma once

#include "fabricprobe/job/cluster.hpp"
#include "fabricprobe/render/console.hpp"
#include "fabricprobe/sweep/request.hpp"

namespace fabricprobe {

/// Predicts every point of a sweep, and measures it too unless `cluster` is null. Throws InputError before
/// anything is written, and RunError.
ExitStatus run_sweep(const SweepRequest& request, Cluster* cluster, Console& console);

}  // namespace fabricprobe
