#include "coll/memory/available.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace coll {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();
constexpr std::size_t kib = 1024;

/// The number that follows the word `key` in a file, or that opens the file if `key` is empty.
std::optional<std::size_t> read_number(const fs::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) continue;
  std::size_t value = 0;
  return file >> value ? std::optional(value) : std::nullopt;
}

/// The tightest limit of a cgroup and its ancestors, less the memory in use there that cannot be reclaimed.
std::size_t cgroup_headroom(const fs::path& mount, fs::path group, const char* limit_file,
                            const char* usage_key) {
  std::size_t headroom = unlimited;
  for (;; group = group.parent_path()) {
    if (const auto limit = read_number(mount / group / limit_file)) {
      const std::size_t used = read_number(mount / group / "memory.stat", usage_key).value_or(0);
      headroom = std::min(headroom, *limit - std::min(*limit, used));
    }
    if (group.empty()) return headroom;
  }
}

std::size_t cgroups_headroom(const fs::path& root) {
  const fs::path mount = root / "sys/fs/cgroup";
  std::size_t headroom = unlimited;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    const fs::path group = fs::path(path).relative_path();
    if (controllers.empty()) {
      headroom = std::min(headroom, cgroup_headroom(mount, group, "memory.max", "anon"));
    } else if (controllers == "memory") {  // Version 1.
      headroom =
          std::min(headroom, cgroup_headroom(mount / "memory", group, "memory.limit_in_bytes", "total_rss"));
    }
  }
  return headroom;
}

}  // namespace

AvailableMemory available_host_memory(const fs::path& root) {
  AvailableMemory available{.machine = cgroups_headroom(root), .process = unlimited};
  if (const auto free = read_number(root / "proc/meminfo", "MemAvailable:")) {
    available.machine = std::min(available.machine, *free * kib);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    const std::size_t used = read_number(root / "proc/self/status", "VmSize:").value_or(0) * kib;
    available.process = limit.rlim_cur - std::min<std::size_t>(limit.rlim_cur, used);
  }
  return available;
}

}  // namespace coll
