#pragma once

#include "fabricprobe/isolate/check.hpp"

// What searches come to, for the journal and for a terminal.
namespace fabricprobe {

/// One for each bad adapter, cable or switch, for each set of them that the probes could not tell apart, and
/// for the bad paths that no part explains. A finding's hosts are suspected, not merely affected.
std::vector<Finding> findings_of(const std::deque<RailSearch>& searches);

/// What the searches did not cover, each with the reason.
std::vector<std::string> gaps_of(const std::deque<RailSearch>& searches);

/// Whether an adapter was shown to work both ways, at its full rate if the search had streams.
bool is_cleared(const RailSearch& search, NicId nic);

/// Each pair's best rate. The check must have a usual rate.
Matrix matrix_of(const FabricCheck& check);
std::string describe_matrix(const Matrix& matrix);

/// What each adapter and cable was shown to carry: the fastest probe that crossed it, as a share of the usual
/// rate. A probe that crossed a bad part says nothing of its other parts. The check must have a usual rate.
Probed probed_by(const FabricCheck& check, const Allocation& allocation);

/// What was measured, which hosts are `healthy`, and how to do without the others.
IsolationSummary summary_of(const std::vector<std::string>& pool, const FabricCheck& check);
std::string describe_summary(const IsolationSummary& summary, const FabricCheck& check,
                             const std::vector<std::string>& pool);

}  // namespace fabricprobe
