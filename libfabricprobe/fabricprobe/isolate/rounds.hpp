#pragma once

#include <functional>
#include <vector>

#include "fabricprobe/isolate/probe_map.hpp"

namespace fabricprobe {

// Sets of paths that can be timed at once.

using ProbeRound = std::vector<Path>;
using PathFilter = std::function<bool(const Path&)>;

/// Each adapter sends to a neighbour, in rounds that follow each other so that no moment is missed. That
/// crosses no link, which is what tells a slow host from the link that leads only to it.
std::vector<ProbeRound> neighbour_rounds(const ProbeMap& map, int count, const PathFilter& usable);

/// Rounds that cross every link `crossings` times, in different company, and that reach each adapter from
/// several leaves, which covers the links even if the routes are wrong. With no routes, each leaf sends and
/// receives one flow at a time.
std::vector<ProbeRound> crossing_rounds(const ProbeMap& map, int crossings, const PathFilter& usable,
                                        coll::Random& random);

/// The pairs of those rounds as round trips, each once.
std::vector<ProbeRound> echo_rounds(const ProbeMap& map, const std::vector<ProbeRound>& rounds);

/// Rounds with every ordered pair. Throws InputError.
std::vector<ProbeRound> matrix_rounds(const ProbeMap& map, const PathFilter& usable);

/// Takes from `paths`, in order, those that share no adapter, cable or trunk in either direction.
ProbeRound take_disjoint(const ProbeMap& map, std::vector<Path>& paths);

}  // namespace fabricprobe
