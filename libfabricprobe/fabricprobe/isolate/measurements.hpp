#pragma once

#include "fabricprobe/isolate/search.hpp"

// Turns probes into what the judge of a property weighs.
namespace fabricprobe {

/// An inquiry that has been given these rounds.
Inquiry open_inquiry(Property property, const ProbeMap& map, const Effort& effort,
                     const std::vector<ProbeResults>& rounds);

std::vector<Measurement> measurements_of(const ProbeResults& round, Property property, const ProbeMap& map);

}  // namespace fabricprobe
