#pragma once

#include "fabricprobe/inference/inference.hpp"
#include "fabricprobe/job/rate_check.hpp"
#include "fabricprobe/render/console.hpp"

namespace fabricprobe {

/// Finds the leaves of these ranks, one on each host: by latency, or else by which flows slow each other.
/// Then it finds how flows between leaves are routed, and what each leaf's uplinks carry.
Inference infer_topology(const std::vector<WorldRank>& ranks, Cluster& cluster, std::uint64_t seed,
                         const Notify& progress);

/// Does that if the request asks for it, and for --topology infer gives the allocation the result. A sweep
/// that is resumed gets what it had found. Throws InputError.
std::optional<Inference> time_topology(const JobRequest& request, Allocation& allocation, Cluster& cluster,
                                       Console& console);

/// Shows it, writes its topology.conf into --out, and holds a stated topology against it.
Checked report_inference(const Inference& inference, const JobRequest& request, const Allocation& allocation,
                         Console& console);

}  // namespace fabricprobe
