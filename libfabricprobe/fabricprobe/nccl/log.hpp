#pragma once

#include <istream>
#include <vector>

#include "fabricprobe/nccl/run.hpp"

namespace fabricprobe::nccl {

/// The runs in the output of nccl-tests or rccl-tests, or in nccl-tests' JSON, in the order in which they
/// began. It streams: in a very long log, later runs are condensed into earlier ones of the same set-up.
/// Throws InputError, also if there is no run.
std::vector<Run> read_log(std::istream& input);

/// The part of `read_log` for JSON.
Run read_json_log(std::istream& input);

}  // namespace fabricprobe::nccl
