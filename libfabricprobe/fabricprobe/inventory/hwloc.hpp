#pragma once

#include <string>

#include "fabricprobe/inventory/inventory.hpp"

namespace fabricprobe {

/// The processors and memory of this machine, with no devices. All is unknown in a build without hwloc.
HostInventory discover_processors();

/// The file has the devices and their places, but not the rates of ports or of PCIe lanes. Throws InputError.
HostInventory read_hwloc_xml(const std::string& path);

}  // namespace fabricprobe
