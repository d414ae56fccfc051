#include "fabricprobe/isolate/search.hpp"

#include <algorithm>
#include <limits>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/isolate/rounds.hpp"

namespace fabricprobe {
namespace {

class Prober {
 public:
  Prober(Cluster& cluster, const ProbeMap& map, Isolation& result, const Notify& progress)
      : cluster_(cluster), map_(map), result_(result), progress_(progress) {}

  /// Long enough to outlast buffers and bursts on a slow link, and no larger than a fast one needs.
  void fit_size(const ProbeRound& round) {
    constexpr double seconds = 0.4;
    Probe probe = probe_of(round, "the choice of a message size");
    fit_probe_size(cluster_, probe, seconds, largest_probe_bytes);
    result_.bytes = probe.bytes;
    repeats_ = probe.bytes < largest_probe_bytes ? 1 : 5;
  }

  std::vector<Reading> measure(const ProbeRound& round, bool alone) {
    Probe probe = next_round(round, alone ? "retest" : "screening");
    probe.bytes = result_.bytes;
    probe.repeats = repeats_;
    const std::vector<double> seconds = cluster_.run(probe);
    std::vector<Reading> seen;
    for (std::size_t i = 0; i < round.size(); ++i)
      seen.push_back({round[i], static_cast<double>(probe.bytes) / seconds[i] / 1e9, alone});
    return seen;
  }

  /// Lowers each adapter's least latency, in microseconds.
  void echo(const ProbeRound& round, std::vector<double>& least) {
    constexpr int round_trips = 25;
    if (round.empty()) return;
    Probe probe = next_round(round, "latency");
    probe.repeats = round_trips;
    const std::vector<double> seconds = cluster_.run(probe);
    for (std::size_t i = 0; i < round.size(); ++i) {
      for (const NicId end : {round[i].from, round[i].to})
        least[end] = std::min(least[end], seconds[i] * 1e6);
    }
  }

 private:
  [[nodiscard]] Probe probe_of(const ProbeRound& round, std::string label) const {
    Probe probe{.label = std::move(label)};
    for (const Path& path : round)
      probe.pairs.push_back({map_.nics()[path.from].rank, map_.nics()[path.to].rank});
    return probe;
  }

  Probe next_round(const ProbeRound& round, const char* purpose) {
    const std::string label = fmt::format("round {} ({})", ++result_.rounds, purpose);
    progress_(label);
    return probe_of(round, label);
  }

  Cluster& cluster_;
  const ProbeMap& map_;
  Isolation& result_;
  const Notify& progress_;
  int repeats_ = 1;
};

void retest(Prober& prober, const ProbeMap& map, Evidence& evidence, coll::Random& random) {
  constexpr int most_rounds = 36;
  constexpr int most_retests = 10;
  constexpr int retests_to_part_rivals = 6;
  // With no routes few suspects are retested at once, so there are more rounds, but quicker ones.
  for (int turn = 0; turn < most_rounds * (map.has_routes() ? 1 : 4); ++turn) {
    std::vector<Part> doubtful;
    std::vector<Part> suspected;
    for (const Suspect& suspect : evidence.suspects()) {
      suspected.push_back(suspect.parts.front());
      const bool settled =
          suspect.confirmed && (suspect.parts.size() == 1 || suspect.retests >= retests_to_part_rivals);
      if (settled || suspect.retests >= most_retests) continue;
      // A path across a rival that avoids the suspect is the quickest way to part them, if there is one.
      doubtful.insert(doubtful.end(), suspect.parts.begin(), suspect.parts.end());
      if (turn % 2 == 1) std::reverse(doubtful.end() - std::ssize(suspect.parts), doubtful.end());
    }
    if (map.has_routes()) std::ranges::copy(evidence.hidden_by(suspected), std::back_inserter(doubtful));
    const ProbeRound round = retest_round(map, doubtful, suspected, evidence.slow_or_retested(), random);
    if (round.empty()) return;
    for (Reading& seen : prober.measure(round, /*alone=*/true)) evidence.add(std::move(seen));
  }
}

/// A round trip is as slow as the slower end, so an adapter is judged by its best partner.
void find_high_latencies(Prober& prober, const ProbeMap& map, Isolation& result) {
  constexpr double many_times = 2.5;
  constexpr int screening_turns = 3;
  constexpr int retests = 3;
  constexpr double unknown = std::numeric_limits<double>::infinity();
  std::vector<double> least(map.size(), unknown);
  for (int turn = 0; turn < screening_turns; ++turn) prober.echo(echo_round(map, turn), least);
  std::vector<double> known;
  std::ranges::copy_if(least, std::back_inserter(known), [](double us) { return us != unknown; });
  result.usual_latency_us = known.empty() ? 0 : quantile(known, 0.25);

  const auto lags = [&](NicId nic) {
    return least[nic] != unknown && least[nic] > many_times * result.usual_latency_us;
  };
  for (int turn = 0; turn < retests; ++turn) {
    ProbeRound round;
    std::vector<bool> taken(map.size());
    for (const NicId nic : ids<NicId>(least)) {
      for (int step = 1, passed = 0; lags(nic) && step < map.size(); ++step) {
        const NicId partner(coll::wrap(nic + (turn % 2 == 0 ? step : -step), map.size()));
        if (taken[partner] || lags(partner) || map.nics()[partner].host == map.nics()[nic].host ||
            passed++ < turn / 2)
          continue;
        taken[partner] = true;
        round.push_back(map.path(nic, partner));
        break;
      }
    }
    prober.echo(round, least);
  }
  for (const NicId nic : ids<NicId>(least)) {
    if (lags(nic)) result.high_latencies.push_back({nic, least[nic]});
  }
}

}  // namespace

Isolation search_for_faults(Cluster& cluster, const ProbeMap& map, bool matrix, coll::Random& random,
                            const Notify& progress) {
  Isolation result;
  Prober prober(cluster, map, result, progress);
  std::vector<ProbeRound> rounds = screening_rounds(map, random);
  if (matrix) std::ranges::move(matrix_rounds(map), std::back_inserter(rounds));
  prober.fit_size(rounds.front());

  std::deque<Reading> screening;
  for (const ProbeRound& round : rounds)
    std::ranges::move(prober.measure(round, /*alone=*/false), std::back_inserter(screening));
  Evidence evidence(map, std::move(screening));
  retest(prober, map, evidence, random);
  for (const Suspect& suspect : evidence.suspects()) {
    result.unresolved += !suspect.confirmed && suspect.retests < 4 ? 1 : 0;
    if (suspect.confirmed) result.faults.push_back({suspect, evidence.expected_gbs(suspect.parts[0])});
  }
  find_high_latencies(prober, map, result);
  result.observations = evidence.observations();
  result.usual_gbs = evidence.usual_gbs();
  result.noise = evidence.noise();
  return result;
}

}  // namespace fabricprobe
