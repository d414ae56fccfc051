#pragma once

#include <vector>

#include "fabricprobe/job/calibrate_costs.hpp"
#include "fabricprobe/journal/point.hpp"
#include "fabricprobe/predict/predict.hpp"
#include "fabricprobe/predict/volume.hpp"

// The numbers of a point.
namespace fabricprobe {

/// Sets the predicted figures.
Prediction add_prediction(Point& point, const Traffic& traffic, coll::Pacing pacing);

/// For the traffic of its transfers alone.
Prediction add_transfers_prediction(Point& point, const Traffic& traffic, coll::Pacing pacing);

/// Sets the measured figures from the samples, in seconds. There may be none of the transfers alone.
void add_measurement(Point& point, const Volume& volume, const std::vector<double>& seconds,
                     const std::vector<double>& transfer_seconds);

/// Scales the predicted figures by the usual one of the drifts that were seen beside the point's visits.
void allow_for(const std::vector<Drift>& drifts, Point& point);

/// Where the point's transfers were timed alone, they judge the fabric, and `prediction` must be theirs. A
/// point fits if it does so at any of the drifts, and in any draw of the hashes.
Verdict verdict_on(const Point& point, const Prediction& prediction, const std::vector<Drift>& drifts);

}  // namespace fabricprobe
