#pragma once

#include <optional>
#include <vector>

#include "fabricprobe/predict/traffic.hpp"

namespace fabricprobe {

/// Consecutive ranks whose flows stay among them, and lie together in the list.
struct Party {
  int ranks = 0;
  /// If they go in lockstep, the seconds between one round's last flow and the next round.
  std::optional<double> barrier;
};

struct FreeRun {
  std::vector<double> finishes;  ///< By party: the seconds until its last rank is done.
  double mean_finish = 0;        ///< Of all ranks.
  bool exact = true;
};

/// Simulates free pacing, event by event. A transfer starts one latency after both its ends have reached its
/// round, and a rank moves on when all its transfers of the round are done. A party's flows must be in round
/// order.
///
/// Rates are solved anew at every event, until that has visited `exact_work` hops. From then on they are
/// solved only every `coarse_step` seconds, and the run is not exact.
FreeRun simulate_free_pacing(const Network& network, const std::vector<Party>& parties, const Flows& flows,
                             std::size_t exact_work, double coarse_step);

}  // namespace fabricprobe
