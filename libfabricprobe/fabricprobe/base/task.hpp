#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "fabricprobe/base/error.hpp"

namespace fabricprobe {

/// Work that may take long enough for the user to wonder. Threads may share one.
class Task {
 public:
  /// `what` is the start of its status, such as "predicting". With no steps, that is all of it.
  Task(std::string what, double steps);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  void advance(double steps = 1);
  /// For steps that took no time, and so say nothing of the others.
  void skip(double steps);

  /// While it lasts, `show` gets the status of the two oldest tasks a few times a second, once a second has
  /// passed: "predicting: 40%, about 3 s left". When the last has ended it gets an empty one.
  class Watcher {
   public:
    explicit Watcher(Notify show);
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;
    ~Watcher();
  };

 private:
  [[nodiscard]] std::string status() const;

  std::string what_;
  double steps_;
  std::atomic<double> done_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fabricprobe
