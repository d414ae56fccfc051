#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "fabricprobe/import/test.hpp"

namespace fabricprobe::nccl {

/// The collective in a name such as `all_reduce_perf` or `alltoall-8n.log`, as the journal spells it.
std::optional<std::string> collective_named_in(std::string_view name);

/// The test that measures it: `all_reduce_perf`.
std::string program_for(std::string_view collective);

/// The collective that a run's program names or that its columns give away, else "unknown". `hint` settles
/// what they leave open.
std::string collective_of(const Test& run, const std::optional<std::string>& hint);

/// Whether NCCL builds it from sends and receives, and so uses neither rings nor trees.
bool is_point_to_point(std::string_view collective);

/// "2.28.7" for NCCL's code 22807.
std::string version_of(int code);

}  // namespace fabricprobe::nccl
