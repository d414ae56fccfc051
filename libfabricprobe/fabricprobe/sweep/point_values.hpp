#pragma once

#include <vector>

#include "fabricprobe/journal/point.hpp"
#include "fabricprobe/predict/predict.hpp"

// The numbers of a point.
namespace fabricprobe {

/// Sets the predicted figures.
Prediction add_prediction(Point& point, const Traffic& traffic, coll::Pacing pacing);

/// For the traffic of its transfers alone.
Prediction add_transfers_prediction(Point& point, const Traffic& traffic, coll::Pacing pacing);

/// Sets the measured figures from the samples, in seconds. There may be none of the transfers alone.
void add_measurement(Point& point, const coll::Operation& operation, const std::vector<double>& seconds,
                     const std::vector<double>& transfer_seconds);

/// Where the point's transfers were timed alone, they judge the fabric, and `prediction` must be theirs.
Verdict verdict_on(const Point& point, const Prediction& prediction);

}  // namespace fabricprobe
