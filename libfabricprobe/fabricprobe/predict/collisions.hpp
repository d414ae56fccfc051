#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "fabricprobe/predict/traffic.hpp"

namespace fabricprobe {

/// Flows that share a link between switches, and are slowed by it.
struct Collision {
  LinkId link;
  int round = 0;   ///< The first in which it happens, from 0.
  int rounds = 1;  ///< How many rounds in a row bring the same pairs together there.
  std::vector<std::pair<coll::Rank, coll::Rank>> pairs;
  double slowdown = 1;  ///< The round's time on this link, over its time with no collision.
  double flow_gbs = 0;  ///< What a flow of average size gets.
};

struct CollisionReport {
  std::vector<Collision> worst;  ///< Worst first.
  std::size_t count = 0;         ///< Including those that `worst` leaves out.
  std::size_t links = 0;
  int rounds_affected = 0;
  int rounds_examined = 0;  ///< Fewer than the schedule has, if it was sampled.
};

/// The collisions of a schedule run in lockstep. Only the `most` worst are kept.
CollisionReport find_collisions(const Traffic& traffic, std::size_t most);

}  // namespace fabricprobe
