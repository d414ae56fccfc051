#pragma once

#include "fabricprobe/isolate/passes.hpp"
#include "fabricprobe/results/record.hpp"

namespace fabricprobe {

/// What each adapter and cable was shown to carry: the fastest probe that crossed it, as a share of the usual
/// rate. A probe that crossed a slow part says nothing of its other parts.
Record probed_record(const std::vector<Pass>& passes, const Site& site);

}  // namespace fabricprobe
