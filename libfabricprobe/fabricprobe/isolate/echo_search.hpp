#pragma once

#include "fabricprobe/isolate/prober.hpp"
#include "fabricprobe/isolate/search.hpp"

namespace fabricprobe {

/// Fills in the echoes and the latencies. It returns what contradicts the map, if anything does.
std::optional<std::string> search_echoes(Prober& prober, const ProbeMap& map, coll::Random& random,
                                         Isolation& seen);

}  // namespace fabricprobe
