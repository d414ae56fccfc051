#pragma once

#include <map>
#include <vector>

#include "fabricprobe/job/cluster.hpp"
#include "fabricprobe/journal/entry.hpp"
#include "fabricprobe/sweep/request.hpp"

namespace fabricprobe {

/// Collects one point's samples over a few visits, so that the points of a cell can take turns and a passing
/// disturbance hits them alike.
class Sampler {
 public:
  static constexpr int visits_per_point = 3;

  Sampler(Trial trial, const SweepRequest& request)
      : trial_(std::move(trial)), iterations_(request.iterations), warmups_(request.warmups) {}

  [[nodiscard]] bool done() const { return visits_ > 0 && std::ssize(seconds_) >= wanted(); }
  [[nodiscard]] const Trial& trial() const { return trial_; }
  [[nodiscard]] const std::vector<double>& seconds() const { return seconds_; }
  [[nodiscard]] const std::vector<double>& transfer_seconds() const { return transfer_seconds_; }
  /// The most wrong elements that each rank had in one run.
  [[nodiscard]] const std::map<WorldRank, std::size_t>& wrong() const { return wrong_; }

  /// Of the last visit in this launch, if the trial times its flows.
  [[nodiscard]] const std::vector<std::vector<float>>& receive_seconds() const { return receive_seconds_; }

  /// Takes the next few samples.
  Visit visit(Cluster& cluster);
  /// Takes back a visit of an earlier launch. Throws InputError.
  void restore(const Visit& visit);

 private:
  [[nodiscard]] int wanted() const;
  [[nodiscard]] bool slow() const;

  Trial trial_;
  std::optional<int> iterations_;
  int warmups_;
  int visits_ = 0;
  bool connected_ = false;
  std::vector<double> seconds_;
  std::vector<double> transfer_seconds_;
  std::vector<std::vector<float>> receive_seconds_;
  std::map<WorldRank, std::size_t> wrong_;
};

}  // namespace fabricprobe
