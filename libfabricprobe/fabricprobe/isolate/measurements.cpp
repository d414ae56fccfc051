#include "fabricprobe/isolate/measurements.hpp"

#include <algorithm>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

double reach_of(const PairResult& result) {
  if (!result.timed()) return 0;
  // The longest of thousands of round trips is many times their median even on a healthy path.
  constexpr double many_trips = 100;
  return result.longest > std::max(threshold::stall_seconds, many_trips * result.seconds) ? stalled_reach : 1;
}

std::vector<Measurement> stream_measurements(const ProbeResults& round, const ProbeMap& map) {
  std::vector<Path> paths;
  Tally<int> trunks;
  std::vector<bool> sends(map.size());
  std::vector<bool> receives(map.size());
  for (const TimedPair& pair : round) {
    for (const int trunk : paths.emplace_back(map.path(pair.ends)).trunks) trunks.add(trunk);
    sends[pair.ends.first] = receives[pair.ends.second] = true;
  }
  const auto is_shared = [&](int trunk) { return trunks.counts().at(trunk) > 1; };
  const bool any_unplaced = std::ranges::any_of(paths, &Path::unplaced);
  const auto between_leaves =
      std::ranges::count_if(paths, [](const Path& path) { return !path.trunks.empty(); });
  std::vector<Measurement> measurements;
  for (std::size_t i = 0; i < round.size(); ++i) {
    Path& path = paths[i];
    for (const NicId end : {path.from, path.to}) {
      if (sends[end] && receives[end]) path.parts.push_back(ProbeMap::part(end, ProbeMap::both_ways));
    }
    const bool shares = any_unplaced ? between_leaves > 1 : std::ranges::any_of(path.trunks, is_shared);
    measurements.push_back({.ends = round[i].ends,
                            .parts = std::move(path.parts),
                            .rate = round[i].gbs,
                            .amount = round[i].gigabytes,
                            .begin = round[i].result.began,
                            .end = round[i].result.ended,
                            .sure = path.sure,
                            .crowded = path.hidden && shares});
  }
  return measurements;
}

}  // namespace

std::vector<Measurement> measurements_of(const ProbeResults& round, Property property, const ProbeMap& map) {
  if (property == Property::bandwidth) return stream_measurements(round, map);
  std::vector<Measurement> measurements;
  for (const TimedPair& pair : round) {
    if (property == Property::latency && pair.result.seconds <= 0) continue;
    Path trip = map.round_trip(pair.ends);
    const double rate = property == Property::reach ? reach_of(pair.result) : 1e-6 / pair.result.seconds;
    measurements.push_back(
        {.ends = trip.ends(), .parts = std::move(trip.parts), .rate = rate, .sure = trip.sure});
  }
  return measurements;
}

Inquiry open_inquiry(Property property, const ProbeMap& map, const Effort& effort,
                     const std::vector<ProbeResults>& rounds) {
  Layout layout = map.layout();
  Criteria criteria{
      .of_rated = effort.of_rated,
      .probes_to_pass = effort.probes_to_pass,
      .seconds_to_pass = effort.probes_to_pass < threshold::probes_to_pass ? 0 : threshold::seconds_to_pass,
      .rates_add = true,
      .burst = Prober::burst_bytes / 1e9};
  if (property == Property::reach) {
    // Each probe has dozens of round trips at the least, so fewer probes suffice.
    criteria = {.probes_to_pass = std::max(threshold::probes_to_pass_briefly, effort.probes_to_pass / 2)};
    for (Part& part : layout.parts) part.expected = {1, Origin::measured};
  } else if (property == Property::latency) {
    criteria = {.of_peers = 1 / threshold::latency_times,
                .probes_to_pass = threshold::probes_to_pass_briefly};
    const FamilyId adapters = layout.parts.front().peers;
    for (Part& part : layout.parts) {
      part.expected = {1};
      part.peers = part.families.empty() ? adapters : part.families.front();
    }
  }
  Inquiry inquiry{property, Judge(std::move(layout), criteria)};
  for (const ProbeResults& round : rounds) inquiry.judge.add(measurements_of(round, property, map));
  inquiry.judge.review();
  return inquiry;
}

}  // namespace fabricprobe
