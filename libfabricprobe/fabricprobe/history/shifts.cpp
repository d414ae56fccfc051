#include "fabricprobe/history/shifts.hpp"

#include <cmath>
#include <map>
#include <ranges>

#include "fabricprobe/base/parallel.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/history/level_changes.hpp"

namespace fabricprobe {
namespace {

/// A track as logarithms, of which more is better, without the runs that did not measure it.
struct LogTrack {
  explicit LogTrack(const Track& own) : track(&own), sign(own.gauge.kind == Gauge::Kind::latency ? -1 : 1) {
    for (std::size_t run = 0; run < own.values.size(); ++run) {
      // What carried nothing has a finding, and no logarithm.
      if (!std::isnormal(own.values[run]) || own.values[run] < 0) continue;
      runs.push_back(static_cast<std::uint32_t>(run));
      logs.push_back(sign * std::log(own.values[run]));
    }
  }

  /// Less what each run had in common, if that is given.
  [[nodiscard]] std::vector<double> less(const std::vector<double>& common) const {
    std::vector<double> values(logs.begin(), logs.end());
    for (std::size_t i = 0; i < values.size() && !common.empty(); ++i) values[i] -= common[runs[i]];
    return values;
  }

  const Track* track;
  float sign;
  std::vector<std::uint32_t> runs;
  std::vector<float> logs;
};

constexpr std::size_t fewest_peers = 3;

/// What like parts have in common.
struct PeerNorm {
  std::vector<double> common;  ///< By run.
  std::optional<double> noise;
};

/// Tukey's median polish. Each part's own level is taken out first, so that it does not matter which of them
/// took part in a run.
PeerNorm peers_of(const std::vector<const LogTrack*>& tracks, std::size_t runs) {
  constexpr std::size_t most = 256;  // Enough for a median.
  constexpr std::size_t fewest_for_noise = 8;
  std::vector<const LogTrack*> sample;
  for (std::size_t i = 0; i < std::min(most, tracks.size()); ++i)
    sample.push_back(tracks[i * tracks.size() / std::min(most, tracks.size())]);
  PeerNorm peers{std::vector<double>(runs)};
  for (int pass = 0; pass < 2; ++pass) {
    std::vector<std::vector<double>> by_run(runs);
    for (const LogTrack* track : sample) {
      const double level = median(track->less(peers.common));
      for (std::size_t i = 0; i < track->runs.size(); ++i)
        by_run[track->runs[i]].push_back(track->logs[i] - level);
    }
    for (std::size_t run = 0; run < runs; ++run)
      peers.common[run] = by_run[run].empty() ? 0 : median(by_run[run]);
  }
  std::vector<double> noises;
  for (const LogTrack* track : sample) noises.push_back(noise_of(track->less(peers.common)));
  if (noises.size() >= fewest_for_noise) peers.noise = median(noises);
  return peers;
}

double noise_for(const std::vector<double>& values, const PeerNorm& peers, double least) {
  constexpr std::size_t fewest_runs = 6;
  const bool has_own = values.size() >= fewest_runs;
  if (!has_own && !peers.noise) return least / 3;
  return std::max({has_own ? noise_of(values) : 0, peers.noise.value_or(0), least / 10});
}

/// Ends the losses that a gain makes good, and says whether there was one.
bool make_good(std::vector<std::pair<Shift, double>>& losses, std::size_t run, double level) {
  bool any = false;
  for (auto& [loss, old_level] : losses) {
    if (loss.gain > 0 || loss.until || level < old_level + (loss.gain / 3)) continue;
    loss.until = run;
    any = true;
  }
  return any;
}

std::vector<Shift> shifts_of(const LogTrack& own, const PeerNorm& peers, double least) {
  constexpr std::size_t confirming_runs = 3;
  const std::vector<double> values = own.less(peers.common);
  const double noise = noise_for(values, peers, least);
  const LevelSeries relative(values, noise);
  std::vector<std::pair<Shift, double>> shifts;
  for (const Ramp& ramp : relative.changes(least)) {
    const RampFit fit = relative.fit(ramp);
    const RampFit plain = LevelSeries(own.less({}), noise).fit(ramp);
    if (fit.rise() > 0 && make_good(shifts, own.runs[ramp.arrives], fit.after)) continue;
    // One that stood still while most of its peers moved has not changed.
    if (plain.rise() / fit.rise() < 0.5) continue;
    const std::size_t low_runs = fit.rise() < 0 ? ramp.end - ramp.leaves - 1 : ramp.arrives - ramp.begin;
    const std::size_t runs_since = values.size() - ramp.leaves - 1;
    shifts.emplace_back(Shift{.track = own.track,
                              .before = own.runs[ramp.leaves],
                              .since = own.runs[ramp.leaves + 1],
                              .settled = own.runs[ramp.arrives],
                              .last = own.runs.back(),
                              .was = std::exp(own.sign * plain.before),
                              .is = std::exp(own.sign * plain.after),
                              .gain = fit.rise(),
                              .confirmed = std::min(low_runs, runs_since) >= confirming_runs},
                        fit.before);
  }
  std::vector<Shift> kept;
  for (const Shift& shift : shifts | std::views::keys) {
    if (shift.confirmed || (shift.gain < 0 && !shift.until)) kept.push_back(shift);
  }
  return kept;
}

}  // namespace

std::vector<Shift> find_shifts(const Routine& routine, double least) {
  constexpr double for_rates_alone = 2;
  constexpr double for_latency = 10;
  std::vector<LogTrack> tracks(routine.tracks.begin(), routine.tracks.end());
  std::erase_if(tracks, [](const LogTrack& track) { return track.runs.size() < 2; });

  // An adapter's peers are those of its rail, or if its name is rare, all others.
  using Group = std::pair<Gauge::Kind, std::string>;
  const auto rail_of = [](const Gauge& gauge) {
    return Group(gauge.kind, gauge.of_host() ? gauge.detail : "");
  };
  std::map<Group, std::vector<const LogTrack*>> members;
  for (const LogTrack& own : tracks) {
    const Gauge& gauge = own.track->gauge;
    if (!gauge.of_host() && !gauge.of_link()) continue;
    members[{gauge.kind, ""}].push_back(&own);
    if (!rail_of(gauge).second.empty()) members[rail_of(gauge)].push_back(&own);
  }
  std::map<Group, PeerNorm> peers;
  for (const auto& [group, own] : members) {
    if (own.size() >= fewest_peers) peers[group] = peers_of(own, routine.runs.size());
  }

  std::vector<std::vector<Shift>> found(tracks.size());
  parallel_for(tracks.size(), [&](std::size_t i) {
    const Gauge& gauge = tracks[i].track->gauge;
    const Group group = peers.contains(rail_of(gauge)) ? rail_of(gauge) : Group(gauge.kind, "");
    if (peers.contains(group)) {
      found[i] = shifts_of(tracks[i], peers.at(group), std::log1p(least));
    } else if (!members.contains(group)) {
      const double times = gauge.kind == Gauge::Kind::latency ? for_latency : for_rates_alone;
      found[i] = shifts_of(tracks[i], {}, std::log1p(times * least));
    }
  });
  std::vector<Shift> shifts;
  std::ranges::copy(found | std::views::join, std::back_inserter(shifts));
  return shifts;
}

}  // namespace fabricprobe
