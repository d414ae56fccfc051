#include "fabricprobe/isolate/search.hpp"

#include <algorithm>
#include <cmath>

#include "fabricprobe/isolate/echo_search.hpp"
#include "fabricprobe/isolate/stream_search.hpp"

namespace fabricprobe {

double Isolation::gbs(const Reading& reading) const {
  return reading.level <= Reading::silent ? 0 : usual_gbs * std::exp(reading.level + reading.allowance);
}

std::set<Part> Isolation::suspects() const {
  std::set<Part> parts;
  for (const std::optional<Evidence>* evidence : {&echoes, &streams}) {
    for (const Fault& fault : *evidence ? (*evidence)->faults() : std::vector<Fault>())
      parts.insert(fault.parts.begin(), fault.parts.end());
  }
  return parts;
}

Isolation search_for_faults(Cluster& cluster, ProbeMap& map, const Effort& effort, coll::Random& random,
                            const Notify& progress) {
  Prober prober(cluster, map, progress);
  const auto lost = [&] { return std::ranges::count(cluster.ranks(), true, &RankInfo::lost); };
  for (;;) {
    Isolation seen{.streams_wanted = effort.turns > 0};
    const auto lost_before = lost();
    std::optional<std::string> contradiction = search_echoes(prober, map, random, seen);
    if (!contradiction && seen.echoes && seen.streams_wanted)
      contradiction = search_streams(prober, map, effort, random, seen);
    // What a host did before it was lost would clear it.
    if (lost() > lost_before) continue;
    if (contradiction) {
      map.distrust(*contradiction);
      continue;
    }
    seen.rounds = prober.rounds();
    seen.mpi_failed = prober.mpi_failed();
    seen.errors = prober.errors();
    return seen;
  }
}

}  // namespace fabricprobe
