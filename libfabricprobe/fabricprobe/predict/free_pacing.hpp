#pragma once

#include "fabricprobe/predict/traffic.hpp"

namespace fabricprobe {

struct FreeRun {
  double last_finish = 0;  ///< Seconds until the last rank is done.
  double mean_finish = 0;
  bool exact = true;
};

/// Simulates free pacing, event by event. A transfer starts one latency after both its ends have reached its
/// round, and a rank moves on when all its transfers of the round are done. `flows` must be in round order.
///
/// Rates are solved anew at every event, until that has visited `exact_work` hops. From then on they are
/// solved only every `coarse_step` seconds, and the run is not exact.
FreeRun simulate_free_pacing(const Network& network, int ranks, const Flows& flows, std::size_t exact_work,
                             double coarse_step);

}  // namespace fabricprobe
