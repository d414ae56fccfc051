#pragma once

#include "fabricprobe/isolate/prober.hpp"
#include "fabricprobe/isolate/search.hpp"

namespace fabricprobe {

/// Fills in the streams and the rates, on the paths that the echoes have shown to be fit. It returns what
/// contradicts the map, if anything does.
std::optional<std::string> search_streams(Prober& prober, const ProbeMap& map, const Effort& effort,
                                          coll::Random& random, Isolation& seen);

}  // namespace fabricprobe
