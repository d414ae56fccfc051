#pragma once

#include <string>
#include <vector>

#include "fabricprobe/journal/run.hpp"

namespace fabricprobe {

/// With neither, this machine.
struct InventorySource {
  std::string sysfs;      ///< A copy of /sys, or a folder that holds `sys` and perhaps `proc`.
  std::string hwloc_xml;  ///< From `lstopo --of xml`. It supplies what `sysfs` leaves unknown.
};

/// What cannot be read of this machine is left unknown. A source that is named and unreadable throws
/// InputError.
HostInventory read_inventory(const InventorySource& source = {});

/// The last record of each host, by name.
std::vector<HostInventory> inventories_of(const Runs& runs);

/// The processors and memory of this machine, with no devices. All is unknown in a build without hwloc.
HostInventory discover_processors();

/// Puts this thread's new memory on a NUMA node, and the thread too if the job has a processor there. False
/// if the memory may lie elsewhere, as for a node that does not exist.
bool bind_thread_to_node(int node);
/// How many cores this process's threads may be bound to, whatever its launcher has bound it to.
int allowed_cores();

/// The file has the devices and their places, but not the rates of ports or of PCIe lanes. Throws InputError.
HostInventory read_hwloc_xml(const std::string& path);

}  // namespace fabricprobe
