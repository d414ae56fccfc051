#pragma once

#include "fabricprobe/measure/bench.hpp"

namespace fabricprobe {

/// Binds the two algorithms that need a communicator of the trial's members: MPI's own, and the shared
/// window.
Runner bind_through_mpi(const Trial& trial, std::span<const std::byte> input, std::span<std::byte> output,
                        const coll::Patience& patience);

}  // namespace fabricprobe
