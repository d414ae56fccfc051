#include "fabricprobe/job/probe.hpp"

#include <algorithm>
#include <set>

namespace fabricprobe {

Probe Greetings::part_of(WorldRank rank) const {
  Probe probe{.label = label, .deadline = deadline, .kind = Probe::Kind::greetings};
  for (const auto& [number, ranks] : rails) {
    const auto size = static_cast<int>(ranks.size());
    const auto place = static_cast<int>(std::ranges::find(ranks, rank) - ranks.begin());
    if (place == size) continue;
    std::set<WorldRank> partners;
    for (const int distance : distances) {
      if (2 * distance <= size)
        partners.insert(
            {ranks[coll::wrap(place + distance, size)], ranks[coll::wrap(place - distance, size)]});
    }
    for (const WorldRank partner : partners)
      probe.pairs.insert(probe.pairs.end(), {{rank, partner, 1, number}, {partner, rank, 1, number}});
  }
  return probe;
}

}  // namespace fabricprobe
