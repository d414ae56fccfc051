#include "fabricprobe/isolate/echo_search.hpp"

#include <algorithm>
#include <limits>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/isolate/retests.hpp"

namespace fabricprobe {
namespace {

/// A lost packet costs a timeout: 0.2 s over TCP, and more on most adapters. A busy processor costs far less.
double level_of(const PairResult& result) {
  constexpr double least_stall = 0.1;
  constexpr double many_trips = 50;
  if (!result.timed()) return Reading::silent;
  return result.longest > std::max(least_stall, many_trips * 2 * result.seconds) ? Reading::stalled : 0;
}

class EchoSearch {
 public:
  EchoSearch(Prober& prober, const ProbeMap& map, coll::Random& random, Isolation& seen)
      : prober_(prober),
        map_(map),
        random_(random),
        seen_(seen),
        evidence_(seen.echoes.emplace(map, Tolerance().noise)),
        least_us_(map.size(), unknown) {}

  std::optional<std::string> run() {
    if (!screen()) {
      seen_.echoes.reset();
      return std::nullopt;
    }
    auto contradiction = retest(map_, evidence_,
                                {.find = [&](Part part) { return trips_across(part); },
                                 .usable = [&](const Path& trip) { return !prober_.is_untried(trip); },
                                 .run =
                                     [&](const ProbeRound& round) {
                                       measure(round, /*again=*/true);
                                       return std::nullopt;
                                     }});
    if (!contradiction) find_high_latencies();
    return contradiction;
  }

 private:
  static constexpr double unknown = std::numeric_limits<double>::infinity();

  /// False if adapters were tried, and none answered.
  bool screen() {
    constexpr int crossings = 4;
    constexpr int silent_rounds = 3;
    const PathFilter any = [](const Path& /*path*/) { return true; };
    std::vector<ProbeRound> rounds = neighbour_rounds(map_, 1, any);
    std::ranges::move(crossing_rounds(map_, crossings, any, random_), std::back_inserter(rounds));
    for (int done = 0; const ProbeRound& round : echo_rounds(map_, rounds)) {
      measure(round, /*again=*/false);
      if (++done >= silent_rounds && is_mute()) break;
    }
    return !is_mute();
  }

  [[nodiscard]] bool is_mute() const { return went_silent_ && std::ranges::min(least_us_) == unknown; }

  void measure(const ProbeRound& round, bool again) {
    const std::vector<PairResult> results = prober_.echo(round, again ? "round trips again" : "round trips");
    for (std::size_t i = 0; i < round.size(); ++i) {
      if (prober_.is_untried(round[i])) continue;
      evidence_.add(round[i], {.level = level_of(results[i]), .retest = again});
      went_silent_ |= !results[i].timed() && !prober_.is_lost(round[i].from) && !prober_.is_lost(round[i].to);
      note_latency(round[i], results[i]);
    }
  }

  void note_latency(const Path& trip, const PairResult& result) {
    for (const NicId end : {trip.from, trip.to}) {
      if (result.seconds > 0) least_us_[end] = std::min(least_us_[end], result.seconds * 1e6);
    }
  }

  std::vector<Path> trips_across(Part part) {
    std::vector<Path> trips;
    for (const Part way : {part, ProbeMap::opposite(part)}) {
      if (way != part && map_.is_switch(part)) continue;
      for (const Path& path : map_.paths_across(way, random_))
        trips.push_back(map_.round_trip(path.from, path.to));
    }
    return trips;
  }

  /// A round trip is as slow as the slower end, so an adapter is judged by its best partner.
  void find_high_latencies() {
    constexpr double many_times = 2.5;
    constexpr int retests = 4;
    std::vector<double> known;
    std::ranges::copy_if(least_us_, std::back_inserter(known), [](double us) { return us != unknown; });
    seen_.usual_latency_us = known.empty() ? 0 : quantile(known, 0.25);
    const auto lags = [&](NicId nic) {
      return least_us_[nic] != unknown && least_us_[nic] > many_times * seen_.usual_latency_us &&
             evidence_.is_cleared(ProbeMap::sender(nic));
    };
    for (int turn = 0; turn < retests; ++turn) {
      std::vector<Path> trips;
      for (const NicId nic : ids<NicId>(least_us_) | std::views::filter(lags)) {
        std::vector<Path> own = trips_across(ProbeMap::sender(nic));
        std::erase_if(
            own, [&](const Path& trip) { return !evidence_.is_cleared(trip) || prober_.is_untried(trip); });
        const auto worth = [&](const Path& trip) {
          return std::pair(lags(trip.from) != lags(trip.to), map_.near(trip.from, trip.to));
        };
        if (!own.empty()) trips.push_back(std::ranges::max(own, {}, worth));
      }
      const ProbeRound round = take_disjoint(map_, trips);
      if (round.empty()) break;
      const std::vector<PairResult> results = prober_.echo(round, "latency");
      for (std::size_t i = 0; i < round.size(); ++i) note_latency(round[i], results[i]);
    }
    for (const NicId nic : ids<NicId>(least_us_) | std::views::filter(lags))
      seen_.high_latencies.push_back({nic, least_us_[nic]});
  }

  Prober& prober_;
  const ProbeMap& map_;
  coll::Random& random_;
  Isolation& seen_;
  Evidence& evidence_;
  std::vector<double> least_us_;  ///< By adapter.
  bool went_silent_ = false;      ///< A pair of live ranks has.
};

}  // namespace

std::optional<std::string> search_echoes(Prober& prober, const ProbeMap& map, coll::Random& random,
                                         Isolation& seen) {
  return EchoSearch(prober, map, random, seen).run();
}

}  // namespace fabricprobe
