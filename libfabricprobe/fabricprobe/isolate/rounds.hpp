#pragma once

#include <vector>

#include "fabricprobe/isolate/probe_map.hpp"

// Sets of paths that can be timed at once, because they share no part.
namespace fabricprobe {

using ProbeRound = std::vector<Path>;

/// Rounds that together cross every part a few times, in different company. With routes, their number follows
/// the oversubscription and not the size of the fabric. With none it is the logarithm of the number of
/// adapters.
std::vector<ProbeRound> screening_rounds(const ProbeMap& map, coll::Random& random);

/// Rounds with every ordered pair.
std::vector<ProbeRound> matrix_rounds(const ProbeMap& map);

/// A path across each of `doubtful`, or as many as fit. They share no adapter or cable in either direction,
/// avoid other doubtful parts where they can, and repeat the company that the part has had in `history` as
/// little as they can.
ProbeRound retest_round(const ProbeMap& map, const std::vector<Part>& doubtful,
                        const std::vector<Part>& avoided, const std::vector<const Path*>& history,
                        coll::Random& random);

/// Pairs in which no adapter is twice, near each other where `turn` is 0 or 1.
ProbeRound echo_round(const ProbeMap& map, int turn);

}  // namespace fabricprobe
