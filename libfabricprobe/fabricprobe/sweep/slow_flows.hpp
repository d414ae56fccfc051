#pragma once

#include <functional>
#include <vector>

#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/job/cluster.hpp"
#include "fabricprobe/journal/entry.hpp"
#include "fabricprobe/journal/point.hpp"

namespace fabricprobe {

/// Lockstep runs of one point, flow by flow.
struct TimedFlows {
  const Point* point;
  const std::vector<std::string>* hosts;
  const Trial* trial;
  const coll::Schedule* schedule;
  const std::vector<std::vector<float>>* receive_seconds;  ///< By rank, then round.
};

/// Takes the round whose slowest flow is furthest behind, and times its slow flows again, each alone. Those
/// that are then fast become `collision` records, one for each link that they share if routes are known.
/// Those that stay slow become `slow-flow` records. Flows too short for the wire to decide their time are not
/// judged. `record` gets each record, with a comment for the table.
void examine_slow_flows(const TimedFlows& timed, const Allocation& allocation, const Calibration& calibration,
                        Cluster& cluster,
                        const std::function<void(const Entry&, const std::string&)>& record);

}  // namespace fabricprobe
