#include "fabricprobe/isolate/stream_search.hpp"

#include <algorithm>
#include <cmath>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/isolate/retests.hpp"
#include "fabricprobe/job/hardware.hpp"

namespace fabricprobe {
namespace {

using Ends = std::pair<NicId, NicId>;

/// A round and what its paths got, in GB/s. Zero is silence.
struct TimedRound {
  ProbeRound paths;
  std::vector<double> gbs;
};

/// The middle of a path's readings, leaving out any spells in which it was much slower.
double rate_at_its_best(std::vector<double> rates) {
  constexpr double much_slower = 0.75;
  const double high = quantile(rates, 0.75);
  std::erase_if(rates, [&](double gbs) { return gbs < much_slower * high; });
  return median(rates);
}

class StreamSearch {
 public:
  StreamSearch(Prober& prober, const ProbeMap& map, coll::Random& random, Isolation& seen)
      : prober_(prober), map_(map), random_(random), seen_(seen) {
    for (const Fault& fault : seen.echoes->faults()) {
      broken_.insert(fault.parts.begin(), fault.parts.end());
      hidden_fault_ |= fault.hidden() && (fault.parts.empty() || !map.is_nic(fault.parts.front()));
    }
  }

  std::optional<std::string> run(const Effort& effort) {
    const PathFilter usable = [&](const Path& path) { return is_usable(path); };
    std::vector<ProbeRound> rounds = neighbour_rounds(map_, effort.turns, usable);
    const std::size_t turns = rounds.size();
    std::ranges::move(crossing_rounds(map_, effort.crossings, usable, random_), std::back_inserter(rounds));
    if (rounds.empty()) return std::nullopt;
    choose_stream(rounds);
    if (effort.matrix) std::ranges::move(matrix_rounds(map_, usable), std::back_inserter(rounds));

    for (ProbeRound& round : rounds) screening_.push_back(time(std::move(round), "screening"));
    if (!set_standard(turns > 0 ? turns : screening_.size())) return std::nullopt;
    weigh_screening(turns);

    constexpr int for_crowded = 24;
    return retest(map_, *seen_.streams,
                  {.find = [&](Part part) { return map_.paths_across(part, random_); },
                   .usable = usable,
                   .run = [&](const ProbeRound& round) { return run_retest(round); },
                   .for_crowded = for_crowded * (effort.matrix ? 8 : 1)});
  }

 private:
  /// A stream into a dead or lossy part would only take long, and its data could block the way for others.
  [[nodiscard]] bool is_usable(const Path& path) const {
    if (prober_.is_lost(path.from) || prober_.is_lost(path.to) || prober_.is_untried(path)) return false;
    const Path trip = map_.round_trip(path.from, path.to);
    if (std::ranges::any_of(trip.parts, [&](Part part) { return broken_.contains(part); })) return false;
    const PathRecord* echoed = seen_.echoes->find(trip);
    if (echoed != nullptr && !echoed->readings.empty()) return echoed->condition == Condition::good;
    return !(hidden_fault_ && trip.hidden) && seen_.echoes->is_cleared(trip);
  }

  /// Long enough to outlast buffers and bursts, unless the rounds are many.
  void choose_stream(const std::vector<ProbeRound>& rounds) {
    constexpr double screening_seconds = 8;
    const double seconds = std::clamp(screening_seconds / static_cast<double>(rounds.size()), 0.02, 0.25);
    const double gbs = find_pace(seconds, largest_probe_bytes, [&](const Stream& tried) {
      seen_.stream = tried;
      const std::vector<double> rates = time(rounds.front(), "the choice of a size").gbs;
      return rates.empty() ? 0 : quantile(rates, 0.75);
    });
    seen_.stream = stream_for(gbs, seconds, largest_probe_bytes);
  }

  TimedRound time(ProbeRound round, const char* purpose) {
    const std::vector<PairResult> results = prober_.stream(round, seen_.stream, purpose);
    TimedRound timed;
    for (std::size_t i = 0; i < round.size(); ++i) {
      if (prober_.is_untried(round[i])) continue;
      timed.paths.push_back(std::move(round[i]));
      timed.gbs.push_back(
          results[i].timed() ? static_cast<double>(seen_.stream.bytes) / results[i].seconds / 1e9 : 0);
    }
    return timed;
  }

  /// The usual rate is that of the better neighbours, and the noise is the spread near it, so that neither
  /// depends on how many are slow. False if nothing arrived.
  bool set_standard(std::size_t turns) {
    std::map<Ends, std::vector<double>> by_path;
    std::vector<double> rates;
    std::vector<double> far;
    for (std::size_t turn = 0; turn < screening_.size(); ++turn) {
      for (std::size_t i = 0; const Path& path : screening_[turn].paths) {
        const double gbs = screening_[turn].gbs[i++];
        if (gbs > 0) (turn < turns ? rates : far).push_back(gbs);
        if (gbs > 0 && turn < turns) by_path[{path.from, path.to}].push_back(gbs);
      }
    }
    if (rates.empty()) return false;
    std::vector<double> medians;
    for (const auto& [ends, own] : by_path) medians.push_back(rate_at_its_best(own));
    seen_.usual_gbs = quantile(medians, 0.75);
    seen_.best_gbs = std::ranges::max(medians);
    if (map_.knowledge() == Knowledge::nothing) ask_solos(rates);

    // The least 35% of Gaussian deviations lie within 0.454 of the standard one.
    for (double& rate : rates) rate = std::abs(std::log(rate / seen_.usual_gbs));
    seen_.streams.emplace(map_, std::max(Tolerance().noise, quantile(rates, 0.35) / 0.454));
    if (!far.empty() && map_.knowledge() != Knowledge::nothing) allow_for_distance(quantile(far, 0.75));
    return true;
  }

  /// Where it is not known who shares a switch, most neighbours may have collided.
  void ask_solos(std::vector<double>& rates) {
    constexpr std::size_t most = 5;
    ProbeRound paths = screening_.front().paths;
    random_.shuffle(paths);
    paths.resize(std::min(paths.size(), most));
    std::vector<double> solos;
    for (const Path& path : paths) {
      std::ranges::copy_if(time({path}, "one pair alone").gbs, std::back_inserter(solos),
                           [](double gbs) { return gbs > 0; });
    }
    if (solos.empty() || std::log(seen_.usual_gbs / quantile(solos, 0.75)) > Tolerance().slow()) return;
    seen_.best_gbs = seen_.usual_gbs = quantile(solos, 0.75);
    rates = solos;
  }

  /// Links may be slower than adapters by design, and a long way costs a little.
  void allow_for_distance(double far_gbs) {
    constexpr double least_share = 0.85;
    const Network& network = *map_.network();
    const bool slower_links = !network.link_gbs().assumed() && network.link_gbs().value < seen_.usual_gbs;
    const double most = slower_links ? network.link_gbs().value : seen_.usual_gbs;
    far_allowance_ = std::log(std::clamp(far_gbs, least_share * most, most) / seen_.usual_gbs);
  }

  [[nodiscard]] Reading reading_of(const TimedRound& round, std::size_t i) const {
    const Path& path = round.paths[i];
    const double allowance = map_.near(path.from, path.to) ? 0 : far_allowance_;
    const double level =
        round.gbs[i] > 0 ? std::log(round.gbs[i] / seen_.usual_gbs) - allowance : Reading::silent;
    return {
        .level = std::max(level, Reading::silent), .allowance = allowance, .solo = round.paths.size() == 1};
  }

  /// By path: whether others of the round may have been in its way.
  [[nodiscard]] std::vector<bool> crowding_of(const ProbeRound& round) const {
    std::map<int, int> flows;
    for (const Path& path : round) {
      for (const int trunk : path.trunks) ++flows[trunk];
    }
    std::vector<bool> crowded;
    for (const Path& path : round) {
      const bool shares = std::ranges::any_of(path.trunks, [&](int trunk) { return flows[trunk] > 1; });
      crowded.push_back(map_.knowledge() == Knowledge::nothing ? round.size() > 1 : path.hidden && shares);
    }
    return crowded;
  }

  void weigh_screening(std::size_t turns) {
    Evidence& evidence = *seen_.streams;
    // Neighbours keep the same company in every turn, so it is no excuse for one that was fast in some.
    std::set<Ends> fast_in_company;
    for (const TimedRound& round : std::span(screening_).first(turns)) {
      for (std::size_t i = 0; i < round.paths.size(); ++i) {
        if (reading_of(round, i).level >= evidence.tolerance().slow())
          fast_in_company.emplace(round.paths[i].from, round.paths[i].to);
      }
    }
    for (std::size_t turn = 0; turn < screening_.size(); ++turn) {
      const TimedRound& round = screening_[turn];
      const std::vector<bool> crowded = crowding_of(round.paths);
      for (std::size_t i = 0; i < round.paths.size(); ++i) {
        const Ends ends(round.paths[i].from, round.paths[i].to);
        Reading reading = reading_of(round, i);
        reading.crowded = crowded[i] && (turn >= turns || !fast_in_company.contains(ends));
        evidence.add(round.paths[i], reading);
        if (!crowded[i] && !reading.solo && reading.level < evidence.tolerance().clearly_slow())
          slow_in_[ends] = &round;
      }
    }
  }

  std::optional<std::string> run_retest(const ProbeRound& paths) {
    Evidence& evidence = *seen_.streams;
    const TimedRound round = time(paths, "retest");
    const std::vector<bool> crowded = crowding_of(round.paths);
    const Path* recovered = nullptr;
    for (std::size_t i = 0; i < round.paths.size(); ++i) {
      const Path& path = round.paths[i];
      Reading reading = reading_of(round, i);
      reading.retest = true;
      reading.crowded = crowded[i];
      evidence.add(path, reading);
      // A slow part on the way back would hold up its acknowledgements, if another flow filled that part's
      // queue.
      if (reading.level >= evidence.tolerance().slow() && slow_in_.contains({path.from, path.to}) &&
          evidence.is_cleared(map_.path(path.to, path.from)))
        recovered = &path;
    }
    if (recovered == nullptr || replays_left_ == 0 || !collides(*recovered)) return std::nullopt;
    return fmt::format("{} is slowed by flows that should not meet it", name_of(*recovered, map_));
  }

  /// A path was slow in the screening and fast since. A collision that the map does not know of would come
  /// back with the same company, every time, and a fault that comes and goes would not keep step.
  bool collides(const Path& path) {
    --replays_left_;
    const ProbeRound& company = slow_in_.extract({path.from, path.to}).mapped()->paths;
    const Tolerance& tolerance = seen_.streams->tolerance();
    constexpr std::array<int, 12> no_rhythm{1, 0, 1, 0, 0, 1, 1, 1, 0, 1, 0, 0};
    return std::ranges::all_of(no_rhythm, [&](bool together) {
      const TimedRound round = time(together ? company : ProbeRound{path}, "looking for a collision");
      const auto own = std::ranges::find(round.paths, path.from, &Path::from);
      if (own == round.paths.end()) return false;
      const double level = reading_of(round, own - round.paths.begin()).level;
      return together == (level < (tolerance.slow() + tolerance.clearly_slow()) / 2);
    });
  }

  Prober& prober_;
  const ProbeMap& map_;
  coll::Random& random_;
  Isolation& seen_;
  std::set<Part> broken_;
  bool hidden_fault_ = false;
  std::vector<TimedRound> screening_;
  double far_allowance_ = 0;
  std::map<Ends, const TimedRound*> slow_in_;  ///< The round in which a path was slow with no known reason.
  int replays_left_ = 4;
};

}  // namespace

std::optional<std::string> search_streams(Prober& prober, const ProbeMap& map, const Effort& effort,
                                          coll::Random& random, Isolation& seen) {
  return StreamSearch(prober, map, random, seen).run(effort);
}

}  // namespace fabricprobe
