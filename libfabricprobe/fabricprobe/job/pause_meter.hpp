#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace fabricprobe {

/// The time for which this thread has had a processor.
inline double processor_seconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + (1e-9 * static_cast<double>(used.tv_nsec));
}

/// Adds up the time in which a polling thread was kept from running: by another process, by a quota or by a
/// signal.
class PauseMeter {
 public:
  using Clock = std::chrono::steady_clock;

  /// Call it on every turn of the polling loop.
  void tick() {
    // This is longer than the naps of a waiting rank, and shorter than a turn of Linux's scheduler.
    constexpr std::chrono::milliseconds shortest_pause(2);
    const Clock::time_point now = Clock::now();
    const std::chrono::duration<double> gap = now - last_tick_;
    last_tick_ = now;
    // The processor's clock costs a system call, so it is not read on every turn.
    if (now - marked_ < shortest_pause / 2) return;
    const double used = processor_seconds();
    const double lost = std::chrono::duration<double>(now - marked_).count() - (used - used_);
    if (gap > shortest_pause) paused_ += std::clamp(lost, 0.0, gap.count());
    marked_ = now;
    used_ = used;
  }

  [[nodiscard]] double paused_seconds() const { return paused_; }
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(last_tick_ - start_).count(); }

 private:
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_tick_ = start_;
  Clock::time_point marked_ = start_;
  double used_ = processor_seconds();  ///< At the mark.
  double paused_ = 0;
};

}  // namespace fabricprobe
