#pragma once

#include <vector>

#include "fabricprobe/placement/orders.hpp"

namespace fabricprobe {

/// Finds the `best` or the `worst_case` order. It builds promising lineups, improves them by exchanging hosts
/// under the cheap lockstep model, and lets the real predictor choose among the results. The effort is a
/// fixed amount of work and not of time, so the result does not depend on the machine.
std::vector<HostId> search_order(const Network& network, const std::vector<HostId>& hosts,
                                 const OrderRequest& request);

}  // namespace fabricprobe
