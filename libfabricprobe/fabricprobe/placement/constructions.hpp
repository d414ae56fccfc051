#pragma once

#include <vector>

#include "fabricprobe/placement/pool.hpp"

// Lineups built from what is known about fat trees, for a search to start from. Each has `nodes` members.
namespace fabricprobe {

/// Lineups that keep each leaf's hosts together, and hosts that are reached through the same uplink far
/// apart. A shift has no collision if the second distance is at least the number of hosts taken from any
/// leaf. Those on fewer leaves come first.
std::vector<Lineup> staggered_lineups(Pool& pool, int nodes);

/// As many hosts of one leaf as possible, with as many hosts as that leaf reaches through one link.
Lineup funnelled_lineup(Pool& pool, int nodes);

/// Pairs each host of a leaf with one reached through the same uplink as the last, for a ring that collides.
Lineup zigzag_lineup(Pool& pool, int nodes);

}  // namespace fabricprobe
