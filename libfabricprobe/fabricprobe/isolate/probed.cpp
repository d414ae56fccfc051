#include "fabricprobe/isolate/probed.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "fabricprobe/sweep/wiring.hpp"

namespace fabricprobe {
namespace {

/// Each part's best share of `usual_gbs`, in the probes that no other part held back.
std::map<Part, std::optional<double>> best_shares(const Isolation& isolation, double usual_gbs) {
  std::map<Part, std::optional<double>> shares;
  std::set<Part> faulty;
  for (const Suspect& fault : isolation.faults) faulty.insert(fault.parts.begin(), fault.parts.end());
  for (const Reading& seen : isolation.observations) {
    const bool held_back =
        std::ranges::any_of(seen.path.parts, [&](Part part) { return faulty.contains(part); });
    const double share = std::round(1000 * seen.gbs / usual_gbs) / 1000;
    for (const Part part : seen.path.parts) {
      if (!held_back || faulty.contains(part)) shares[part] = std::max(shares[part].value_or(0), share);
    }
  }
  return shares;
}

}  // namespace

Record probed_record(const std::vector<Pass>& passes, const Site& site) {
  const double usual_gbs = fastest(passes).isolation.usual_gbs;
  Record hosts = Record::array();
  std::map<LinkId, std::optional<double>> links;
  for (const Pass& pass : passes) {
    const Terrain& terrain = pass.terrain;
    auto shares = best_shares(pass.isolation, usual_gbs);
    for (const auto& [part, share] : shares) {
      if (terrain.is_link(part)) links[terrain.link(part)] = std::max(links[terrain.link(part)], share);
    }
    for (const Station station : ids<Station>(terrain.stations())) {
      const Terrain::StationInfo& info = terrain.stations()[station];
      hosts.push_back(
          {info.host, info.adapter, shares[Terrain::sender(station)], shares[Terrain::receiver(station)]});
    }
  }
  Record record{{"kind", "probed"}, {"usual_gbs", usual_gbs}, {"hosts", hosts}};
  if (std::ranges::any_of(passes, &Terrain::has_routes, &Pass::terrain))
    Wiring(site).add_by_cable(record, [&](LinkId link) { return links[link]; });
  return record;
}

}  // namespace fabricprobe
