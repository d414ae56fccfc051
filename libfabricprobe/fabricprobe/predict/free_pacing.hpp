#pragma once

#include <optional>
#include <vector>

#include "fabricprobe/base/task.hpp"
#include "fabricprobe/predict/traffic.hpp"

namespace fabricprobe {

/// Consecutive ranks whose flows stay among them, and lie together in the list.
struct Party {
  int ranks = 0;
  /// If they go in lockstep, the seconds between one round's last flow and the next round.
  std::optional<double> barrier;
};

struct FreeRun {
  std::vector<double> finishes;     ///< By party: the seconds until its last rank is done.
  std::vector<double> mean_starts;  ///< By round: when ranks reach it, on average.
  bool exact = true;
};

/// Simulates free pacing, event by event. A transfer starts one latency after both its ends have reached its
/// round, and a rank moves on when all its transfers of the round are done. A party's flows must be in round
/// order, and rounds should be numbered closely.
///
/// Rates are solved anew at every event, until that has visited `exact_work` hops. From then on they are
/// solved only every `coarse_step` seconds, and the run is not exact. The task advances by one for each flow.
FreeRun simulate_free_pacing(const Network& network, const std::vector<Party>& parties, const Flows& flows,
                             std::size_t exact_work, double coarse_step, Task* task = nullptr);

}  // namespace fabricprobe
