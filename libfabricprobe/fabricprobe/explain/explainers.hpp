#pragma once

#include <vector>

#include "fabricprobe/explain/explain.hpp"
#include "fabricprobe/explain/study.hpp"

// Each of these adds its observations, if it has any, to the end of `found`.
namespace fabricprobe::explain {

using Observations = std::vector<Observation>;

/// The latency floor, the peak, the size of half bandwidth, cliffs and reversals.
void explain_curve(const Job& job, const Series& series, Observations& found);

/// The bytes through each adapter against its line rate.
void explain_line_rate(const Job& job, const Series& series, const ExplainOptions& options,
                       Observations& found);

/// The network, GPUDirect, the balance of the adapters, and the trees.
void explain_wiring(const Job& job, Observations& found);

/// Where a job's rings and trees collide, and an order of its hosts in which they collide less.
void explain_routes(const Job& job, const Network& network, Observations& found);

/// What the slow ones among runs on two hosts have in common.
void explain_pairs(const std::vector<Job>& jobs, Observations& found);

/// What more nodes do to the figures, and in a sweep what the order does and where it misses its prediction.
void explain_scaling(const std::vector<Job>& jobs, Observations& found);

}  // namespace fabricprobe::explain
