#pragma once

#include <map>
#include <set>

#include "fabricprobe/isolate/probe_map.hpp"

namespace fabricprobe {

/// The adapters that a round keeps busy. Each has a thread, and threads that shared a core would slow each
/// other.
class BusyCores {
 public:
  explicit BusyCores(const ProbeMap& map) : map_(&map) {}

  [[nodiscard]] bool have_room_for(const Path& path) const {
    return has_room(path.from) && has_room(path.to);
  }

  void add(const Path& path) {
    for (const NicId nic : {path.from, path.to}) {
      const ProbeMap::Nic& own = map_->nics()[nic];
      if (own.cores && *own.cores < std::ssize(map_->rails())) busy_[own.rank].insert(nic);
    }
  }

 private:
  [[nodiscard]] bool has_room(NicId nic) const {
    const ProbeMap::Nic& own = map_->nics()[nic];
    const auto busy = busy_.find(own.rank);
    return busy == busy_.end() || busy->second.contains(nic) ||
           std::ssize(busy->second) < own.cores.value_or(1);
  }

  const ProbeMap* map_;
  std::map<WorldRank, std::set<NicId>> busy_;
};

}  // namespace fabricprobe
