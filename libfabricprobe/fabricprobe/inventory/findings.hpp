#pragma once

#include <vector>

#include "fabricprobe/inventory/inventory.hpp"
#include "fabricprobe/results/finding.hpp"

namespace fabricprobe {

/// `pcie-degraded`, `port-down`, `slow-port`, `far-device` and `host-differs`. Hosts with the same trouble
/// share one finding.
std::vector<Finding> inventory_findings(const std::vector<HostInventory>& hosts);

/// The `host-differs` among those.
std::vector<Finding> find_odd_hosts(const std::vector<HostInventory>& hosts);

}  // namespace fabricprobe
