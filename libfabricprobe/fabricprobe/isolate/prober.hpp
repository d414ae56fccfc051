#pragma once

#include <map>
#include <set>

#include "fabricprobe/isolate/rounds.hpp"
#include "fabricprobe/job/calibrate.hpp"

namespace fabricprobe {

/// Runs rounds of a map's paths on the cluster. It refers to its arguments.
class Prober {
 public:
  Prober(Cluster& cluster, const ProbeMap& map, const Notify& progress);

  /// Round trips. Those to a lost rank need not be sent, and where lost ranks hear each other they take no
  /// time.
  std::vector<PairResult> echo(const ProbeRound& round, const char* purpose);
  /// A path that is known to be very slow sends less, so that it does not hold up the rest.
  std::vector<PairResult> stream(const ProbeRound& round, const Stream& stream, const char* purpose);

  [[nodiscard]] bool is_lost(NicId nic) const { return rank(nic).lost; }
  /// Whether its ends could not be connected, so that it says nothing of the path.
  [[nodiscard]] bool is_untried(const Path& path) const {
    return untried_.contains(std::minmax(path.from, path.to));
  }
  /// Whether any such pair had two ranks that are not lost.
  [[nodiscard]] bool mpi_failed() const { return mpi_failed_; }
  /// What adapters said when they gave up, by receiver.
  [[nodiscard]] const std::map<NicId, std::string>& errors() const { return errors_; }
  [[nodiscard]] int rounds() const { return rounds_; }

 private:
  [[nodiscard]] const RankInfo& rank(NicId nic) const { return cluster_->ranks()[map_->nics()[nic].rank]; }
  [[nodiscard]] PairResult between_lost(const Path& path) const;
  std::vector<PairResult> run(const ProbeRound& round, Probe probe,
                              const std::function<int(const Path&)>& messages, const char* purpose);

  Cluster* cluster_;
  const ProbeMap* map_;
  const Notify* progress_;
  int rounds_ = 0;
  int round_trips_;
  double last_bytes_ = 0;                       ///< Of the last stream.
  std::vector<double> least_seconds_per_byte_;  ///< By part. Zero if nothing has crossed it.
  std::set<std::pair<NicId, NicId>> untried_;
  bool mpi_failed_ = false;
  std::map<NicId, std::string> errors_;
};

}  // namespace fabricprobe
