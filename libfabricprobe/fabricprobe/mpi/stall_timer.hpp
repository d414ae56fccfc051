#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace fabricprobe {

/// Calls `expire` on a thread of its own if it is not kicked for `patience`. It guards calls that take no
/// deadline.
class StallTimer {
 public:
  using Clock = std::chrono::steady_clock;

  /// The most by which its patience exceeds a launch's timeout.
  static constexpr std::chrono::duration<double> longest_grace{8};

  StallTimer(std::chrono::duration<double> patience, std::function<void()> expire)
      : thread_([this, patience, expire = std::move(expire)](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any never;
          // A whole job may be suspended and resumed, so one long gap counts for no more than one tick.
          constexpr std::chrono::milliseconds tick(250);
          for (int quiet_ticks = 0; quiet_ticks * tick < patience * stretch_.load();) {
            if (never.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); })) return;
            quiet_ticks = kicked_.exchange(false) ? 0 : quiet_ticks + 1;
          }
          expire();
        }) {}

  void kick() { kicked_.store(true, std::memory_order_relaxed); }
  /// Multiplies its patience from now on.
  void stretch(int times) { stretch_ = times; }

 private:
  std::atomic<bool> kicked_ = false;
  std::atomic<int> stretch_ = 1;
  std::jthread thread_;
};

}  // namespace fabricprobe
