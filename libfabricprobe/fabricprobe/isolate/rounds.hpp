#pragma once

#include <set>
#include <vector>

#include "fabricprobe/isolate/planner.hpp"

// Probes that cover the paths, where the planner's cover the parts.
namespace fabricprobe {

std::size_t most_groups_of_a_rail(const ProbeMap& map);

/// Pairs within each group, and then pairs in which each group sends to every adapter of `shifts` other
/// groups, one group after another. Routes follow the receiver, so with all other groups that crosses every
/// link in use, even if the routes are unknown or wrong. Pairs like one that is `done` are left out, and each
/// sender is one that the judge has passed.
std::vector<Ends> tour_of_groups(const ProbeMap& map, const Judge& judge, std::size_t shifts,
                                 const std::set<Ends>& done, coll::Random& random);

/// Rounds with every ordered pair, one rail after another. Throws InputError.
std::vector<ProbeRound> matrix_rounds(const ProbeMap& map, const PathFilter& usable);

}  // namespace fabricprobe
