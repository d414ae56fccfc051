#pragma once

#include "fabricprobe/isolate/search.hpp"

// Turns probes into what the judge of a property weighs.
namespace fabricprobe {

/// A judge that has no measurement yet.
Judge judge_of(Property property, const ProbeMap& map, const Effort& effort);

/// One for which every part can carry data unchanged, so that it holds each wrong probe against its whole
/// path.
Judge judge_of_wrong_data(const ProbeMap& map);

/// Gives the inquiry's judge one round. `watches` tell which ports carry other traffic.
void add_round(Inquiry& inquiry, const ProbeResults& round, const ProbeMap& map,
               const std::vector<AdapterWatch>& watches);

/// What the ports of a round of streams carried by their counters, beyond the round's own flows.
CountedLoads excess_loads(const ProbeResults& round);

/// The seconds that a pair may have lost because one of its ends was not running.
double paused_seconds(const PairResult& result);

}  // namespace fabricprobe
