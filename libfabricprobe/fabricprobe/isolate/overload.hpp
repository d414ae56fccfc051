#pragma once

#include "fabricprobe/isolate/probe_map.hpp"
#include "fabricprobe/journal/finding.hpp"
#include "fabricprobe/judge/judge.hpp"

namespace fabricprobe {

/// Completes the finding on a suspect whose parts are all shared: a switch or a host that is slow only when
/// many of its ports are busy.
Finding describe_overload(const Suspect& suspect, const Judge& judge, const ProbeMap& map, Finding finding);

}  // namespace fabricprobe
