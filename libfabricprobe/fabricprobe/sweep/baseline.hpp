#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/job/calibrate_costs.hpp"
#include "fabricprobe/job/hardware.hpp"
#include "fabricprobe/job/rate_check.hpp"
#include "fabricprobe/job/recorder.hpp"
#include "fabricprobe/sweep/grid.hpp"

namespace fabricprobe {

/// What a sweep learns of its hosts and links apart from its points, and judges those by. It refers to its
/// arguments.
class Baseline {
 public:
  /// A prediction has neither cluster nor hardware, and may have a stored calibration.
  Baseline(const SweepRequest& request, Allocation& allocation, const Grid& grid, Cluster* cluster,
           Hardware* hardware, Recorder& recorder, std::optional<Calibration> calibration)
      : request_(request),
        allocation_(allocation),
        grid_(grid),
        cluster_(cluster),
        hardware_(hardware),
        recorder_(recorder),
        calibration_(std::move(calibration)) {}

  /// Calibrates, unless an earlier launch has, and applies the result to the allocation.
  void establish_rates();
  /// A slow link makes a point slow, but the point cannot say which link. A brief search can.
  void check_links();
  /// A host's pace changes with its clock and with what else it runs. So where hosts matter, the calibrated
  /// pair is timed again between the turns, unless the user has said what to expect.
  void watch_drift(const Cell& cell, std::vector<Drift>& drifts);
  /// What an earlier launch has found is only shown again.
  void take(const Checked& checked);

  [[nodiscard]] const std::optional<Calibration>& calibration() const { return calibration_; }
  [[nodiscard]] bool hosts_hide_fabric() const {
    return calibration_ && calibration_->costs.hide_the_fabric();
  }
  [[nodiscard]] const std::vector<std::string>& unchecked() const { return unchecked_; }

 private:
  [[nodiscard]] Trial trial_like(const Cell& cell) const;
  [[nodiscard]] bool probes_links() const;
  /// The most that one adapter is known to have carried.
  [[nodiscard]] double adapter_gbs() const;

  const SweepRequest& request_;
  Allocation& allocation_;
  const Grid& grid_;
  Cluster* cluster_;
  Hardware* hardware_;
  Recorder& recorder_;
  std::optional<Calibration> calibration_;
  std::vector<std::string> unchecked_;
};

}  // namespace fabricprobe
