#pragma once

#include "fabricprobe/journal/run.hpp"
#include "fabricprobe/render/console.hpp"

namespace fabricprobe {

/// For each order of a job on so many nodes, what a step spends on the network: the sum over its dimensions,
/// each at its largest size and with its fastest algorithm.
void show_steps(const Run& run, int nodes, Console& console);

}  // namespace fabricprobe
