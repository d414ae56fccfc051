#pragma once

#include <map>
#include <set>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/isolate/planner.hpp"
#include "fabricprobe/job/cluster.hpp"

namespace fabricprobe {

/// What a pair got in a probe. It names no parts, so it stays true when the topology turns out to be wrong.
struct TimedPair {
  Ends ends;
  PairResult result;
  double gbs = 0;  ///< Of a stream.
  double gigabytes = 0;
};

/// The pairs that could be tried.
using ProbeResults = std::vector<TimedPair>;

/// Runs rounds of a map's pairs on the cluster. It refers to its arguments.
class Prober {
 public:
  /// Long enough to outlast buffers and bursts.
  static constexpr double stream_seconds = 0.25;

  /// What a shaper or a port's buffer may pass at once: a few jumbo frames.
  static constexpr double burst_bytes = 24 << 10U;

  Prober(Cluster& cluster, const ProbeMap& map, const Notify& progress);

  /// Round trips. Those to a lost rank need not be sent, and where lost ranks hear each other they take no
  /// time.
  ProbeResults echo(const ProbeRound& round, const char* purpose);
  /// Finds the size of the messages, with streams that grow. It must come before the first stream.
  void choose_size(const ProbeRound& round);
  /// Each flow sends what it is likely to get through in `seconds`, so that all end together.
  ProbeResults stream(const ProbeRound& round, const char* purpose, double seconds = stream_seconds);

  [[nodiscard]] bool is_lost(int nic) const { return rank(nic).lost; }
  /// Whether its ends could not be connected, so that it says nothing of the path.
  [[nodiscard]] bool is_untried(Ends ends) const {
    return untried_.contains(std::minmax(ends.first, ends.second));
  }
  /// Whether any such pair had two ranks that are not lost.
  [[nodiscard]] bool mpi_failed() const { return mpi_failed_; }
  /// What adapters said when they gave up, by receiver.
  [[nodiscard]] const std::map<int, std::string>& errors() const { return errors_; }
  [[nodiscard]] int rounds() const { return rounds_; }
  /// What the usual pair sends in one stream. Zero before the size is chosen.
  [[nodiscard]] double stream_bytes() const { return pace_gbs_ * 1e9 * stream_seconds; }

 private:
  [[nodiscard]] const RankInfo& rank(int nic) const { return cluster_->ranks()[map_->nics()[nic].rank]; }
  [[nodiscard]] PairResult between_lost(Ends ends) const;
  [[nodiscard]] std::size_t message_bytes(const ProbeRound& round) const;
  [[nodiscard]] double likely_gbs(const PlannedFlow& flow) const;
  ProbeResults run(const ProbeRound& round, Probe probe,
                   const std::function<int(const PlannedFlow&)>& messages, const char* purpose);

  Cluster* cluster_;
  const ProbeMap* map_;
  const Notify* progress_;
  int rounds_ = 0;
  int round_trips_;
  double pace_gbs_ = 0;
  std::map<int, double> best_sent_gbs_;  ///< By adapter.
  std::map<int, double> best_received_gbs_;
  std::map<Ends, double> last_gbs_;
  std::set<Ends> untried_;
  bool mpi_failed_ = false;
  std::map<int, std::string> errors_;
};

}  // namespace fabricprobe
