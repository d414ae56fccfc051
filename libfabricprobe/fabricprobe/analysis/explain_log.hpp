#pragma once

#include "fabricprobe/analysis/explainers.hpp"

namespace fabricprobe::explain {

/// What a log that did not stop says in words: NCCL's warnings, a list of devices that NCCL misread, a footer
/// that says FAILED, and that a job's log has no timings.
void explain_messages(const Run& run, Findings& found);

/// Corrects what `explain_curve` has found, where a benchmark's figures mean something else than nccl-tests'
/// do.
void qualify_curve(const Run& run, const Curve& series, Findings& found);

}  // namespace fabricprobe::explain
