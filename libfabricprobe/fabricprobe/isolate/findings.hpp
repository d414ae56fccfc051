#pragma once

#include "fabricprobe/isolate/search.hpp"
#include "fabricprobe/results/finding.hpp"

namespace fabricprobe {

/// One finding for each slow adapter or cable, whichever of its directions are slow, and for each set of
/// parts that the probes could not tell apart. A finding's hosts are accused, not merely affected.
std::vector<Finding> findings_of(const Isolation& isolation, const Terrain& terrain);

}  // namespace fabricprobe
