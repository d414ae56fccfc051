#pragma once

#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/render/console.hpp"

namespace fabricprobe {

/// For a launch that hung where ranks cannot be questioned.
Finding blind_hang(const std::string& activity);

/// Finds what stalled a job by round trips among the ranks that are left, and records that as one hang. It
/// names the hosts and cables at the root, and not their victims.
ExitStatus report_stall(const Stall& stall, const JobRequest& request, const Allocation& allocation,
                        Cluster& cluster, Console& console);

}  // namespace fabricprobe
