#include "fabricprobe/base/error.hpp"
#include "fabricprobe/inventory/inventory.hpp"

namespace fabricprobe {

HostInventory discover_processors() {
  return {};
}

HostInventory read_hwloc_xml(const std::string& path) {
  throw InputError("this build cannot read {}: rebuild with hwloc, or give --sysfs a copy of /sys", path);
}

}  // namespace fabricprobe
