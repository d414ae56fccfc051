#include "fabricprobe/isolate/retests.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fabricprobe {

std::string name_of(const Path& path, const ProbeMap& map) {
  return map.nics()[path.from].name() + ">" + map.nics()[path.to].name();
}

std::optional<std::string> retest(const ProbeMap& map, Evidence& evidence, const Retests& retests) {
  constexpr int most_rounds = 160;
  const Evidence::Finder find = [&](Part part) {
    std::vector<Path> paths = retests.find(part);
    std::erase_if(paths, std::not_fn(retests.usable));
    return paths;
  };
  for (int left = most_rounds, for_crowded = retests.for_crowded; left > 0;) {
    std::vector<const PathRecord*> next = evidence.next_paths(find);
    std::erase_if(next, [&](const PathRecord* record) {
      return !retests.usable(record->path) || (for_crowded == 0 && record->condition == Condition::crowded);
    });
    if (next.empty()) break;
    --(next.front()->condition == Condition::crowded ? for_crowded : left);

    std::vector<Path> paths;
    for (const PathRecord* record : next) {
      if (record == next.front() || !(record->needs_solo || next.front()->needs_solo))
        paths.push_back(record->path);
    }
    if (auto contradiction = retests.run(take_disjoint(map, paths))) return contradiction;
  }

  const std::vector<Fault> faults = evidence.faults();
  if (!map.has_routes() || faults.empty() || !faults.back().parts.empty()) return std::nullopt;
  return fmt::format("{} fails, though all that it should cross is sound",
                     name_of(faults.back().paths[0]->path, map));
}

}  // namespace fabricprobe
