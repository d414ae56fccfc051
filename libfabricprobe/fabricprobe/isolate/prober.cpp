#include "fabricprobe/isolate/prober.hpp"

#include <algorithm>
#include <cmath>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

/// So many see a loss of 5% nearly every time. A fast network has time for more, and shows a rarer loss.
constexpr int least_round_trips = 40;
constexpr int most_round_trips = 4000;
constexpr double echo_seconds = 0.03;
constexpr double echo_deadline = 1.5;
constexpr double stream_deadline = 5;

}  // namespace

Prober::Prober(Cluster& cluster, const ProbeMap& map, const Notify& progress)
    : cluster_(&cluster),
      map_(&map),
      progress_(&progress),
      round_trips_(least_round_trips),
      least_seconds_per_byte_(map.part_count()) {}

PairResult Prober::between_lost(const Path& path) const {
  const RankInfo& a = rank(path.from);
  const RankInfo& b = rank(path.to);
  if (a.lost != b.lost || (a.island.valid() && b.island.valid() && a.island != b.island)) return {};
  // Ranks of one island may hear each other only through a third, which says nothing of the links between
  // them.
  const bool hear = a.island.valid() && b.island.valid() && (path.hidden || map_->near(path.from, path.to));
  return {hear ? PairResult::Outcome::timed : PairResult::Outcome::untried};
}

std::vector<PairResult> Prober::run(const ProbeRound& round, Probe probe,
                                    const std::function<int(const Path&)>& messages, const char* purpose) {
  std::vector<PairResult> results(round.size());
  std::vector<std::size_t> sent;
  for (std::size_t i = 0; i < round.size(); ++i) {
    if (is_lost(round[i].from) || is_lost(round[i].to)) {
      results[i] = between_lost(round[i]);
    } else {
      sent.push_back(i);
      probe.pairs.push_back(
          {map_->nics()[round[i].from].rank, map_->nics()[round[i].to].rank, messages(round[i])});
    }
  }
  probe.label = fmt::format("round {} ({})", ++rounds_, purpose);
  (*progress_)(probe.label);
  for (auto place = sent.begin();
       PairResult & result : sent.empty() ? std::vector<PairResult>() : cluster_->run(probe)) {
    mpi_failed_ |= result.outcome == PairResult::Outcome::untried;
    results[*place++] = std::move(result);
  }
  for (std::size_t i = 0; i < round.size(); ++i) {
    if (results[i].outcome == PairResult::Outcome::untried)
      untried_.insert(std::minmax(round[i].from, round[i].to));
    if (!results[i].error.empty()) errors_[round[i].to] = results[i].error;
  }
  return results;
}

std::vector<PairResult> Prober::echo(const ProbeRound& round, const char* purpose) {
  std::vector<PairResult> results =
      run(round, {.deadline = echo_deadline}, [&](const Path& /*path*/) { return round_trips_; }, purpose);
  std::vector<double> seconds;
  for (const PairResult& result : results) {
    if (result.seconds > 0) seconds.push_back(2 * result.seconds);
  }
  if (!seconds.empty())
    round_trips_ = static_cast<int>(
        std::clamp<double>(echo_seconds / median(seconds), least_round_trips, most_round_trips));
  return results;
}

std::vector<PairResult> Prober::stream(const ProbeRound& round, const Stream& stream, const char* purpose) {
  constexpr double longest = 4;  // Times the fastest part's time.
  double fastest = 1;
  for (const double seconds : least_seconds_per_byte_)
    fastest = seconds > 0 ? std::min(fastest, seconds) : fastest;
  const auto messages = [&](const Path& path) {
    double slowest = fastest;
    for (const Part part : path.parts) slowest = std::max(slowest, least_seconds_per_byte_[part]);
    return static_cast<int>(std::ceil(stream.messages * std::min(1.0, longest * fastest / slowest)));
  };
  std::vector<PairResult> results =
      run(round, {.bytes = stream.bytes, .deadline = stream_deadline}, messages, purpose);
  // Shorter streams than these are flattered by buffers, or slowed by latency.
  if (std::exchange(last_bytes_, stream.total()) != stream.total())
    std::ranges::fill(least_seconds_per_byte_, 0);
  for (std::size_t i = 0; i < round.size(); ++i) {
    const double seen = results[i].seconds / static_cast<double>(stream.bytes);
    for (const Part part : round[i].parts) {
      double& least = least_seconds_per_byte_[part];
      if (results[i].timed() && (least == 0 || seen < least)) least = seen;
    }
  }
  return results;
}

}  // namespace fabricprobe
