#include "fabricprobe/isolate/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/isolate/measurements.hpp"
#include "fabricprobe/isolate/rounds.hpp"

namespace fabricprobe {
namespace {

class Search {
 public:
  Search(Cluster& cluster, ProbeMap& map, const Effort& effort, coll::Random& random, const Notify& progress)
      : cluster_(cluster), map_(map), effort_(effort), random_(random), prober_(cluster, map, progress) {}

  Isolation run() && {
    seen_.streams_wanted = effort_.streams;
    for (;;) {
      lost_ = count_lost();
      contradiction_.clear();
      seen_.bandwidth.reset();
      check_round_trips();
      if (seen_.reach && effort_.streams && !is_interrupted()) check_bandwidth();
      if (count_lost() > lost_) {
        forget_what_loss_outdates();
      } else if (!contradiction_.empty()) {
        map_.distrust(contradiction_);
      } else {
        break;
      }
    }
    seen_.stream_bytes = prober_.stream_bytes();
    seen_.rounds = prober_.rounds();
    seen_.mpi_failed = prober_.mpi_failed();
    seen_.errors = prober_.errors();
    return std::move(seen_);
  }

 private:
  [[nodiscard]] long count_lost() const {
    return std::ranges::count(cluster_.ranks(), true, &RankInfo::lost);
  }
  [[nodiscard]] bool is_interrupted() const { return !contradiction_.empty() || count_lost() > lost_; }

  /// What a host did before it was lost would clear it. What the others carried still counts.
  void forget_what_loss_outdates() {
    seen_.trips.clear();
    for (ProbeResults& round : seen_.streams) {
      std::erase_if(round, [&](const TimedPair& pair) {
        return !pair.result.timed() || prober_.is_lost(pair.ends.first) || prober_.is_lost(pair.ends.second);
      });
    }
  }

  void echo(const ProbeRound& round, Inquiry& inquiry) {
    const char* purpose = inquiry.property == Property::reach ? "round trips" : "latency";
    inquiry.judge.add(
        measurements_of(seen_.trips.emplace_back(prober_.echo(round, purpose)), inquiry.property, map_));
  }

  void stream(ProbeRound round, const char* purpose, double seconds = Prober::stream_seconds) {
    if (unknown_paths_may_be_dead_) keep_pairs_that_answer(round);
    if (round.empty()) return;
    if (prober_.stream_bytes() == 0) prober_.choose_size(round);
    const ProbeResults& timed = seen_.streams.emplace_back(prober_.stream(round, purpose, seconds));
    seen_.bandwidth->judge.add(measurements_of(timed, Property::bandwidth, map_));
    planned_.push_back(std::move(round));
  }

  /// Runs the planner's rounds until it has no more.
  void settle(Inquiry& inquiry, Planner& planner) {
    constexpr int most_rounds = 1000;
    for (int count = 0; count < most_rounds && !is_interrupted(); ++count) {
      inquiry.judge.review();
      if (inquiry.property == Property::bandwidth) look_for_a_hidden_collision();
      const ProbeRound round = planner.next();
      if (round.empty() || is_interrupted()) break;
      inquiry.property == Property::bandwidth ? stream(round, "bandwidth") : echo(round, inquiry);
    }
    inquiry.judge.review();
  }

  /// Parts first, then paths, and then the suspects once more, in case their fault has ended or was a
  /// collision.
  void investigate(Inquiry& inquiry, Planner& planner, const std::function<void()>& cover_paths) {
    settle(inquiry, planner);
    if (!is_interrupted()) cover_paths();
    settle(inquiry, planner);
    inquiry.judge.ask_again();
    planner.keep_apart();
    settle(inquiry, planner);
    inquiry.ruling = inquiry.judge.rule();
  }

  std::vector<Ends> plan_tour(const Inquiry& inquiry, const std::vector<ProbeResults>& rounds) {
    // Routes that were assumed are checked in full, as far as that takes only seconds.
    constexpr std::size_t most_shifts = 32;
    const auto usual_shifts = static_cast<std::size_t>(effort_.probes_to_pass);
    const std::size_t shifts = map_.assumes_routes() ? most_shifts : usual_shifts;
    seen_.toured_all_groups = shifts + 1 >= map_.groups().size();
    std::set<Ends> done;
    for (const TimedPair& pair : rounds | std::views::join) done.insert(pair.ends);
    return tour_of_groups(map_, inquiry.judge, shifts, done, random_);
  }

  void check_round_trips() {
    const PathFilter connects = [&](const Path& trip) { return !prober_.is_untried(trip.ends()); };
    Inquiry& reach = seen_.reach.emplace(open_inquiry(Property::reach, map_, effort_, seen_.trips));
    Planner planner(map_, reach.judge, connects, random_);
    investigate(reach, planner, [&] {
      std::vector<Ends> tour = plan_tour(reach, seen_.trips);
      for (ProbeRound round = planner.take_round(tour); !round.empty(); round = planner.take_round(tour))
        echo(round, reach);
    });
    if (is_mute()) return seen_.reach.reset();

    answers_.clear();
    for (const ProbeResults& round : seen_.trips) note_answers(round);
    unknown_paths_may_be_dead_ = std::ranges::any_of(reach.ruling.suspects, [&](const Suspect& suspect) {
      return !suspect.proven() || !map_.is_nic(suspect.parts.front());
    });
    Inquiry& latency = seen_.latency.emplace(open_inquiry(Property::latency, map_, effort_, seen_.trips));
    if (!effort_.streams) return;
    Planner latency_planner(map_, latency.judge, [&](const Path& trip) { return is_fit(trip); }, random_);
    investigate(latency, latency_planner, [] {});
  }

  /// Whether adapters were tried, and none answered.
  [[nodiscard]] bool is_mute() const {
    bool silence = false;
    for (const TimedPair& pair : seen_.trips | std::views::join) {
      if (pair.result.seconds > 0) return false;
      silence |= !prober_.is_lost(pair.ends.first) && !prober_.is_lost(pair.ends.second);
    }
    return silence;
  }

  void note_answers(const ProbeResults& round) {
    for (const TimedPair& pair : round)
      answers_[std::minmax(pair.ends.first, pair.ends.second)] = pair.result.timed();
  }

  /// A stream into a dead or lossy part would only take long, and its data could block the way for others.
  [[nodiscard]] bool is_fit(const Path& path) const {
    if (prober_.is_lost(path.from) || prober_.is_lost(path.to) || prober_.is_untried(path.ends()))
      return false;
    if (seen_.reach->ruling.suspects.empty()) return true;
    const Path trip = map_.round_trip(path.ends());
    const auto answer = answers_.find(trip.ends());
    if ((answer != answers_.end() && !answer->second) || seen_.reach->judge.pair(trip.ends()).bad)
      return false;
    return std::ranges::all_of(trip.parts, [&](PartId part) {
      return map_.layout().parts[part].role == Part::Role::hidden ||
             seen_.reach->ruling.parts[part] == PartStatus::passed;
    });
  }

  /// Where a dead cable is not known for certain, any new pair might cross it, so a round trip goes first.
  void keep_pairs_that_answer(ProbeRound& round) {
    const auto key = [](const PlannedFlow& flow) {
      return Ends(std::minmax(flow.ends.first, flow.ends.second));
    };
    for (;;) {
      ProbeRound trips;
      std::set<int> busy;
      for (const PlannedFlow& flow : round) {
        const auto [a, b] = key(flow);
        if (answers_.contains({a, b}) || busy.contains(a) || busy.contains(b)) continue;
        busy.insert({a, b});
        answers_[{a, b}] = false;
        trips.push_back({{a, b}});
      }
      if (trips.empty()) break;
      note_answers(prober_.echo(trips, "round trips"));
    }
    std::erase_if(round, [&](const PlannedFlow& flow) { return !answers_.at(key(flow)); });
  }

  void check_bandwidth() {
    Inquiry& bandwidth =
        seen_.bandwidth.emplace(open_inquiry(Property::bandwidth, map_, effort_, seen_.streams));
    const PathFilter fit = [&](const Path& path) { return is_fit(path); };
    Planner planner(map_, bandwidth.judge, fit, random_);
    investigate(bandwidth, planner, [&] {
      stream_tour(planner);
      if (!effort_.matrix || std::exchange(has_matrix_, true)) return;
      const std::vector<ProbeRound> rounds = matrix_rounds(map_, fit);
      for (const ProbeRound& round : rounds) stream(round, "every pair", seconds_for(rounds.size()));
    });
    const auto arrived = [](const TimedPair& pair) { return pair.gbs > 0; };
    if (std::ranges::none_of(seen_.streams | std::views::join, arrived) && bandwidth.ruling.suspects.empty())
      seen_.bandwidth.reset();
  }

  /// The streams are shorter where the rounds are many.
  static double seconds_for(std::size_t rounds) {
    constexpr double all_seconds = 4;
    constexpr double least_seconds = 0.02;
    return std::clamp(all_seconds / static_cast<double>(rounds), least_seconds, Prober::stream_seconds);
  }

  void stream_tour(Planner& planner) {
    std::vector<Ends> tour = plan_tour(*seen_.bandwidth, seen_.streams);
    std::vector<ProbeRound> rounds;
    for (ProbeRound round = planner.take_round(tour); !round.empty(); round = planner.take_round(tour))
      rounds.push_back(round);
    for (const ProbeRound& round : rounds) stream(round, "paths between leaves", seconds_for(rounds.size()));
  }

  /// Tries one dip that came among other flows. If the map is right, those flows could not have caused it.
  void look_for_a_hidden_collision() {
    constexpr std::size_t most_tries = 12;
    const Judge& judge = seen_.bandwidth->judge;
    if (replayed_.size() >= most_tries || map_.knowledge() == Knowledge::nothing) return;
    std::vector<std::pair<int, const Measurement*>> dips = judge.dips();
    // A slow part on the way back would hold up its acknowledgements, if another flow filled that part's
    // queue.
    std::erase_if(dips, [&](const auto& dip) {
      const Ends ends = dip.second->ends;
      const Path back = map_.path({ends.second, ends.first});
      return back.hidden || replayed_.contains(ends) || dip.second->rate <= 0 ||
             std::ranges::any_of(back.parts, [&](PartId part) { return judge[part].limits; });
    });
    if (dips.empty()) return;
    const auto [round, dip] = dips[random_.below(dips.size())];
    replayed_.insert(dip->ends);
    if (collides(*dip, planned_[round]))
      contradiction_ = fmt::format("{} is slowed by flows that should not meet it", map_.name(dip->ends));
  }

  /// A collision comes back with the same company, every time. A fault that comes and goes would not keep
  /// step with a pattern that has no rhythm.
  bool collides(const Measurement& dip, const ProbeRound& company) {
    constexpr std::array no_rhythm{true, false, false, true, true, true, false, true, false, false};
    std::set<ComponentId> own;
    for (const PartId part : dip.parts) own.insert(map_.layout().parts[part].component);
    ProbeRound known_company = company;
    std::erase_if(known_company, [&](const PlannedFlow& flow) {
      const auto is_own = [&](PartId part) { return own.contains(map_.layout().parts[part].component); };
      return std::ranges::none_of(map_.path(flow.ends).parts, is_own);
    });
    if (known_company.size() == company.size()) return false;

    const auto rate = [&](bool together) {
      const ProbeResults timed =
          prober_.stream(together ? company : known_company, "looking for a collision");
      const auto flow = std::ranges::find(timed, dip.ends, &TimedPair::ends);
      return flow == timed.end() ? 0 : flow->gbs;
    };
    const double with_all = rate(/*together=*/true);
    if (with_all > 2 * dip.rate) return false;
    const double apart = rate(/*together=*/false);
    return with_all < seen_.bandwidth->judge.dip_share() * apart &&
           std::ranges::all_of(
               no_rhythm,
               [&](bool together) {
                 return together == (rate(together) < std::lerp(with_all, apart, 0.75));
               });
  }

  Cluster& cluster_;
  ProbeMap& map_;
  const Effort& effort_;
  coll::Random& random_;
  Prober prober_;
  Isolation seen_;
  long lost_ = 0;
  std::string contradiction_;        ///< How the fabric contradicts the map, if it does.
  std::vector<ProbeRound> planned_;  ///< As the rounds of streams.
  std::map<Ends, bool> answers_;     ///< Whether a pair's last round trips came back.
  bool unknown_paths_may_be_dead_ = false;
  bool has_matrix_ = false;
  std::set<Ends> replayed_;
};

double usual_level(const std::optional<Inquiry>& inquiry, const ProbeMap& map) {
  std::vector<double> passed;
  std::vector<double> measured;
  for (PartId part(0); inquiry && map.is_nic(part); ++part) {
    const PartState& state = inquiry->judge[part];
    if (ProbeMap::side(part) == ProbeMap::both_ways || state.level <= 0) continue;
    (state.reaches_line() ? passed : measured).push_back(state.level);
  }
  if (!passed.empty()) return median(passed);
  return measured.empty() ? 0 : quantile(measured, 0.75);
}

}  // namespace

double Isolation::usual_gbs(const ProbeMap& map) const {
  return usual_level(bandwidth, map);
}

double Isolation::usual_latency_us(const ProbeMap& map) const {
  const double per_microsecond = usual_level(latency, map);
  return per_microsecond > 0 ? 1 / per_microsecond : 0;
}

Isolation search_for_faults(Cluster& cluster, ProbeMap& map, const Effort& effort, coll::Random& random,
                            const Notify& progress) {
  return Search(cluster, map, effort, random, progress).run();
}

}  // namespace fabricprobe
