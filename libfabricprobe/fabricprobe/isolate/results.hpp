#pragma once

#include "fabricprobe/isolate/rails.hpp"
#include "fabricprobe/isolate/search.hpp"
#include "fabricprobe/journal/finding.hpp"

// What a search comes to, for the journal and for a terminal.
namespace fabricprobe {

/// Each pair's best rate.
Matrix matrix_of(const std::vector<RailSearch>& searches);
std::string describe_matrix(const Matrix& matrix);

/// What was measured, which hosts are `healthy`, and how to do without the others.
IsolationSummary summary_of(const std::vector<std::string>& pool, const std::vector<RailSearch>& searches,
                            const std::vector<Finding>& findings);
std::string describe_summary(const IsolationSummary& summary, const std::vector<RailSearch>& searches,
                             std::size_t hosts);

/// What each adapter and cable was shown to carry: the fastest probe that crossed it, as a share of the usual
/// rate. A probe that crossed a slow part says nothing of its other parts.
Probed probed_by(const std::vector<RailSearch>& searches, const Allocation& allocation);

/// One finding for each slow adapter or cable, whichever of its directions are slow, and for each set of
/// parts that the probes could not tell apart. A finding's hosts are accused, not merely affected.
std::vector<Finding> findings_of(const Isolation& isolation, const ProbeMap& map);

/// A host's short name, by which Slurm knows it. Empty if Slurm would take that for other nodes, as it does
/// `n[1-9]`, `a,b` and `ALL`, so that no command may be offered.
std::optional<std::string> slurm_node_name(const std::string& host);

}  // namespace fabricprobe
