#pragma once

#include <optional>
#include <vector>

#include "fabricprobe/explain/explain.hpp"
#include "fabricprobe/explain/study.hpp"

// Each of these adds its observations, if it has any, to the end of `found`.
namespace fabricprobe::explain {

using Observations = std::vector<Observation>;

/// The latency floor, the peak, the size of half bandwidth, cliffs and reversals.
void explain_curve(const Job& job, const Series& series, Observations& found);

/// Part of that: sizes that take far longer than the one before, or less time. `floor` is in microseconds.
void explain_steps(const Job& job, const Series& series, std::optional<double> floor, Observations& found);

/// The bytes through each adapter against its line rate.
void explain_line_rate(const Job& job, const Series& series, const ExplainOptions& options,
                       Observations& found);

/// NCCL's warnings, the network, GPUDirect, the balance of the adapters, and the trees.
void explain_wiring(const Job& job, Observations& found);

/// Where a job's rings and trees collide, and an order of its hosts in which they collide less.
void explain_routes(const Job& job, const Network& network, Observations& found);

/// What the slow ones among runs on two hosts have in common.
void explain_pairs(const std::vector<Job>& jobs, const Network* network, Observations& found);

/// For a sweep: what the order of the hosts does, and where it misses its prediction.
void explain_sweep(const Job& job, Observations& found);

/// What more nodes do to the figures.
void explain_scaling(const std::vector<Job>& jobs, Observations& found);

}  // namespace fabricprobe::explain
