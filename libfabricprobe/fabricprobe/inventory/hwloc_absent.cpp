#include <sched.h>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/inventory/inventory.hpp"

namespace fabricprobe {

HostInventory discover_processors() {
  return {};
}

bool bind_thread_to_node(int /*node*/) {
  return false;
}

int allowed_cores() {
  cpu_set_t allowed{};
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

HostInventory read_hwloc_xml(const std::string& path) {
  throw InputError("this build cannot read {}: rebuild with hwloc, or give --sysfs a copy of /sys", path);
}

}  // namespace fabricprobe
