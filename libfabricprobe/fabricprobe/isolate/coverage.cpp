// What the probes reached, and what they did not.

#include <algorithm>
#include <cmath>

#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/isolate/results.hpp"
#include "fabricprobe/job/fabric_view.hpp"

namespace fabricprobe {
namespace {

bool is_cleared(const Isolation& seen, Part part) {
  if (seen.streams_wanted) return seen.streams && seen.streams->is_cleared(part);
  return seen.echoes && seen.echoes->is_cleared(ProbeMap::whole(part));
}

/// Empty if the links are known, or there are none.
std::string why_no_links(const ProbeMap& map) {
  if (!map.distrusted().empty()) return map.distrusted();
  if (map.network() == nullptr) return "there is no --topology (--topology infer finds the leaves)";
  if (map.knowledge() == Knowledge::nothing) return "the topology does not show which switch each probe used";
  if (map.has_routes() || map.groups().size() == 1) return "";
  return map.network()->routing().spreads()
             ? "a pair has no single route"
             : "the topology does not list them, as a dump from ibnetdiscover does";
}

/// Each part's best share of `usual_gbs`, in the probes that no other part held back.
std::map<Part, std::optional<double>> best_shares(const Isolation& seen, double usual_gbs) {
  std::map<Part, std::optional<double>> shares;
  if (!seen.streams) return shares;
  const std::set<Part> suspects = seen.suspects();
  const auto is_suspect = [&](Part part) { return suspects.contains(ProbeMap::whole(part)); };
  for (const auto& [ends, record] : seen.streams->records()) {
    for (const Reading& reading : record.readings) {
      const double share = std::round(1000 * seen.gbs(reading) / usual_gbs) / 1000;
      for (const Part part : record.path.parts) {
        if (is_suspect(part) || seen.streams->is_cleared(part))
          shares[part] = std::max(shares[part].value_or(0), share);
      }
    }
  }
  return shares;
}

}  // namespace

bool is_cleared(const RailSearch& search, NicId nic) {
  return is_cleared(search.isolation, ProbeMap::sender(nic)) &&
         is_cleared(search.isolation, ProbeMap::receiver(nic));
}

std::vector<std::string> gaps_of(const std::deque<RailSearch>& searches) {
  std::vector<std::string> gaps;
  std::vector<std::string> uncleared;
  std::size_t crowded = 0;
  double noise = 0;
  for (const auto& [name, rail, map, seen] : searches) {
    if (!seen.streams_wanted || !seen.echoes) continue;
    if (const std::string why = why_no_links(map); !why.empty()) {
      const std::string gap = "each link between switches, since " + why;
      if (std::ranges::count(gaps, gap) == 0) gaps.push_back(gap);
    }
    if (seen.streams) noise = std::max(noise, seen.streams->tolerance().noise);
    const std::set<Part> suspects = seen.suspects();
    for (Part part(0); part < map.part_count(); ++part) {
      if (!map.needs_check(part) || is_cleared(seen, part) || suspects.contains(ProbeMap::whole(part)))
        continue;
      if (uncleared.empty() || uncleared.back() != map.name(part)) uncleared.push_back(map.name(part));
    }
    if (seen.streams)
      crowded += std::ranges::count(seen.streams->open_paths(seen.streams->faults()), Condition::crowded,
                                    &PathRecord::condition);
  }
  if (!uncleared.empty()) gaps.push_back(listed(uncleared, 8) + ", which no probe reached at the full rate");
  if (const double unseen = 1 - std::exp(Tolerance{noise}.slow()); unseen > 0.2)
    gaps.push_back(fmt::format("losses under {:.0f}%, since the readings scatter that much", 100 * unseen));
  if (crowded > 0)
    gaps.push_back(counted(crowded, "pair") +
                   " that may only have collided with others, and that there was no time to retest");
  return gaps;
}

Matrix matrix_of(const FabricCheck& check) {
  Matrix matrix{.usual_gbs = check.fastest()->isolation.usual_gbs};
  auto searches = check.searches |
                  std::views::filter([](const RailSearch& s) { return s.isolation.streams.has_value(); });
  for (const RailSearch& search : searches) {
    for (const auto& nic : search.map.nics()) matrix.hosts.push_back(nic.name());
  }
  matrix.gbs.assign(matrix.hosts.size(), std::vector<std::optional<double>>(matrix.hosts.size()));
  for (int first = 0; const RailSearch& search : searches) {
    for (const auto& [ends, record] : search.isolation.streams->records()) {
      std::optional<double>& cell = matrix.gbs[first + ends.first][first + ends.second];
      for (const Reading& reading : record.readings)
        cell = std::max(cell.value_or(0), search.isolation.gbs(reading));
    }
    first += search.map.size();
  }
  return matrix;
}

Probed probed_by(const FabricCheck& check, const Allocation& allocation) {
  Probed probed{check.fastest()->isolation.usual_gbs};
  std::map<LinkId, std::optional<double>> links;
  bool routed = false;
  for (const auto& [name, rail, map, seen] : check.searches) {
    if (!seen.streams) continue;
    routed |= map.has_routes();
    auto shares = best_shares(seen, probed.usual_gbs);
    for (const auto& [part, share] : shares) {
      if (map.is_link(part)) links[map.link(part)] = std::max(links[map.link(part)], share);
    }
    for (const NicId nic : ids<NicId>(map.nics())) {
      const ProbeMap::Nic& info = map.nics()[nic];
      probed.hosts.push_back(
          {info.host, info.adapter, shares[ProbeMap::sender(nic)], shares[ProbeMap::receiver(nic)]});
    }
  }
  if (routed)
    std::tie(probed.up, probed.down) =
        FabricView(allocation).by_cable([&](LinkId link) { return links[link]; });
  return probed;
}

}  // namespace fabricprobe
