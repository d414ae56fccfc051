#pragma once

#include <vector>

#include "fabricprobe/nccl/run.hpp"
#include "fabricprobe/results/finding.hpp"

namespace fabricprobe::nccl {

/// Whether an older log's `error` is more than nccl-tests allows for the type.
bool deviates(const Half& half, const std::string& type, int ranks);

/// What went wrong in a run, which is called `name`: no rows, an early end, or wrong values.
std::vector<Finding> findings_of(const Run& run, const std::string& name);

/// For a launch whose processes each ran the test on their own.
std::optional<Finding> find_separate_tests(const std::vector<Run>& runs, const std::string& log);

}  // namespace fabricprobe::nccl
