#pragma once

#include <span>
#include <vector>

#include "fabricprobe/predict/round_load.hpp"

namespace fabricprobe {

/// A round whose flows each take as long as their busiest link needs in lockstep.
struct TimedRound {
  struct Transfer {
    coll::Rank from;
    coll::Rank to;
    float seconds = 0;
  };
  std::vector<Transfer> transfers;
  std::vector<Work> work;

  explicit TimedRound(const RoundLoad& load);
};

/// Free pacing with those times fixed, which leaves only who waits for whom. It is a hundred times quicker
/// than sharing the links, so it can follow a delay until that has spread to all ranks.
class Waiting {
 public:
  Waiting(int ranks, const HostCosts& costs) : costs_(&costs), ready_(ranks) {}

  void run(const TimedRound& round);
  /// When the ranks are done with the rounds so far.
  [[nodiscard]] double mean() const;
  [[nodiscard]] double last() const;

 private:
  const HostCosts* costs_;
  std::vector<double> ready_;
  std::vector<double> before_;
};

}  // namespace fabricprobe
