#include "fabricprobe/isolate/probed.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "fabricprobe/sweep/wiring.hpp"

namespace fabricprobe {

Record probed_record(const Isolation& isolation, const Terrain& terrain, const Site& site) {
  std::map<Part, std::optional<double>> adapters;
  std::map<LinkId, std::optional<double>> links;
  std::set<Part> faulty;
  for (const Suspect& fault : isolation.faults) faulty.insert(fault.parts.begin(), fault.parts.end());
  for (const Observation& seen : isolation.observations) {
    const bool held_back =
        std::ranges::any_of(seen.path.parts, [&](Part part) { return faulty.contains(part); });
    const double share = std::round(1000 * seen.gbs / isolation.usual_gbs) / 1000;
    for (const Part part : seen.path.parts) {
      if (held_back && !faulty.contains(part)) continue;
      std::optional<double>& best = terrain.is_link(part) ? links[terrain.link(part)] : adapters[part];
      best = std::max(best.value_or(0), share);
    }
  }
  Record hosts = Record::array();
  for (const Station station : ids<Station>(terrain.stations())) {
    const Terrain::StationInfo& info = terrain.stations()[station];
    hosts.push_back(
        {info.host, info.adapter, adapters[Terrain::sender(station)], adapters[Terrain::receiver(station)]});
  }
  Record record{{"kind", "probed"}, {"usual_gbs", isolation.usual_gbs}, {"hosts", hosts}};
  if (terrain.has_routes()) Wiring(site).add_by_cable(record, [&](LinkId link) { return links[link]; });
  return record;
}

}  // namespace fabricprobe
