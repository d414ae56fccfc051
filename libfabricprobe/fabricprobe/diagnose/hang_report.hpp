#pragma once

#include "fabricprobe/diagnose/hang.hpp"
#include "fabricprobe/results/console.hpp"
#include "fabricprobe/sweep/request.hpp"

namespace fabricprobe {

/// Shows a hang and adds it to the job's journal, from whichever rank is still able to. It throws nothing.
void report_hang(const Inquest& inquest, const JobRequest& request, Console console) noexcept;

}  // namespace fabricprobe
