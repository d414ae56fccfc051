#pragma once

#include <algorithm>
#include <array>
#include <utility>

namespace coll {

/// Picks the faster of two ways to do a job that comes again and again, by timing the job itself.
class FasterOfTwo {
 public:
  /// 0 or 1.
  [[nodiscard]] int current() const { return current_; }

  /// Takes the cost of one job that was done the current way.
  void record(double cost) {
    // A way's first run finds the caches as the other left them, and any one run may be interrupted.
    const double previous = std::exchange(last_, cost);
    if (++streak_ < 2) return;
    costs_.at(current_) = std::min(cost, previous);
    if (costs_.at(1 - current_) < costs_.at(current_) || streak_ == retrial) {
      current_ = 1 - current_;
      streak_ = 0;
    }
  }

 private:
  // The loser gets another try after this many runs, since threads move.
  static constexpr int retrial = 128;

  std::array<double, 2> costs_{};
  double last_ = 0;
  int current_ = 0;
  int streak_ = 0;
};

}  // namespace coll
