#pragma once

#include "fabricprobe/journal/host.hpp"

namespace fabricprobe {

/// What the narrowest PCIe link between an adapter and a memory can carry, in GB/s after line coding. The
/// memory is that of `gpu`, or the host's if that is null. A link counts as it is built, so one that has
/// trained down does not lower the result. Zero if no link is known.
double pcie_path_gbs(const HostInventory& host, const HostDevice& adapter, const HostDevice* gpu);

}  // namespace fabricprobe
