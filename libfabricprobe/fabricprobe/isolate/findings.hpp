#pragma once

#include "fabricprobe/isolate/search.hpp"
#include "fabricprobe/results/finding.hpp"

namespace fabricprobe {

/// One finding for each slow adapter or cable, whichever of its directions are slow, and for each set of
/// parts that the probes could not tell apart. A finding's hosts are accused, not merely affected.
std::vector<Finding> findings_of(const Isolation& isolation, const Terrain& terrain);

/// A host's short name, by which Slurm knows it. Empty if Slurm would take that for other nodes, as it does
/// `n[1-9]`, `a,b` and `ALL`, so that no command may be offered.
std::optional<std::string> slurm_node_name(const std::string& host);

}  // namespace fabricprobe
