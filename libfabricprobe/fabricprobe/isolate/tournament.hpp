#pragma once

#include <map>
#include <utility>
#include <vector>

#include "coll/random.hpp"
#include "fabricprobe/inference/grouping.hpp"

namespace fabricprobe {

/// Chooses the pairs whose latency is timed, and keeps the least of each. A small launch plays round robin.
/// A large one starts so, and then seeks the pairs that tell most.
class Tournament {
 public:
  using Pair = std::pair<int, int>;
  static constexpr int rounds_per_batch = 32;

  Tournament(int hosts, coll::Random& random);

  /// Each host is in at most one pair. `found` is what the readings have shown so far.
  std::vector<Pair> next_round(const Grouping& found);
  void record(const Pair& pair, double seconds);

  /// How many times the rounds have sufficed for every pair to meet, if that has just gone up. Otherwise
  /// zero.
  [[nodiscard]] int completed() const;
  [[nodiscard]] bool has_answered(int host) const { return !least_[host].empty(); }
  [[nodiscard]] std::vector<PairCost> readings() const;

 private:
  /// Such a host is left out, since it would cost every round its deadline.
  [[nodiscard]] bool is_silent(int host) const { return !has_answered(host) && asked_[host] >= 3; }
  [[nodiscard]] bool seeks() const;
  std::vector<Pair> round_robin();
  std::vector<Pair> seek(const Grouping& found);
  int one_of(const std::vector<int>& hosts) { return hosts[random_.below(hosts.size())]; }

  coll::Random& random_;
  std::vector<int> seats_;  ///< With -1 for a bye.
  int rounds_ = 0;
  std::vector<int> asked_;
  std::vector<std::map<int, double>> least_;  ///< By host, then peer.
};

}  // namespace fabricprobe
