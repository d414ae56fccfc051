#pragma once

#include <vector>

#include "fabricprobe/journal/point.hpp"
#include "fabricprobe/predict/predict.hpp"

// The numbers of a point.
namespace fabricprobe {

/// Sets the predicted figures.
Prediction add_prediction(Point& point, const Traffic& traffic, coll::Pacing pacing);

/// Sets the measured figures from the samples, in seconds.
void add_measurement(Point& point, const coll::Operation& operation, const std::vector<double>& seconds);

Verdict verdict_on(double measured_seconds, const Prediction& prediction);

}  // namespace fabricprobe
