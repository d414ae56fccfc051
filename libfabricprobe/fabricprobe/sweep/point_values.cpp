#include "fabricprobe/sweep/point_values.hpp"

#include <algorithm>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/predict/predict.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe {

Prediction add_prediction(Point& point, const Traffic& traffic, coll::Pacing pacing) {
  const Network& network = traffic.network();
  const Prediction prediction = predict(traffic, {pacing});
  point.routing = network.routing().label();
  if (!prediction.busiest_link.valid()) return prediction;  // Nothing leaves the node.

  const double bytes = volume_of(traffic.operation(), point.nodes, point.ranks / point.nodes).node;
  point.predicted_us = prediction.seconds * 1e6;
  point.predicted_gbs = gbs(bytes, prediction.seconds);
  point.lockstep_gbs = gbs(bytes, prediction.lockstep_seconds);
  point.bound_gbs = gbs(bytes, busiest_link_bound(network, traffic.placement(), traffic.operation()).seconds);
  point.busiest_link = network.fabric().name(prediction.busiest_link);
  point.busiest_flows = prediction.busiest_flows;
  point.sampled = prediction.sampled;
  return prediction;
}

void add_measurement(Point& point, const coll::Operation& operation, const std::vector<double>& seconds) {
  const double typical = median(seconds);
  const Volume volume = volume_of(operation, point.nodes, point.ranks / point.nodes);
  point.time_us = typical * 1e6;
  point.time_min_us = std::ranges::min(seconds) * 1e6;
  point.time_max_us = std::ranges::max(seconds) * 1e6;
  point.samples = static_cast<int>(seconds.size());
  point.algbw = gbs(volume.alg, typical);
  point.busbw = gbs(volume.bus, typical);
  point.node_gbs = gbs(volume.node, typical);
}

Verdict verdict_on(double measured_seconds, const Prediction& prediction) {
  // The model is good to a tenth on the wire, but knows nothing of the software's cost per message.
  constexpr double wire_allowance = 0.25;
  constexpr double latency_allowance = 3;
  constexpr double noticeable = 1.1;
  const double allowed =
      (prediction.seconds * (1 + wire_allowance)) + (latency_allowance * prediction.latency_seconds);
  if (measured_seconds > allowed) return Verdict::slower_than_predicted;
  const double on_the_wire = prediction.seconds - prediction.latency_seconds;
  if (measured_seconds * most_above_prediction < on_the_wire) return Verdict::faster_than_predicted;
  const bool hindered =
      std::min(prediction.seconds, measured_seconds) > noticeable * prediction.unhindered_seconds;
  return hindered ? Verdict::collision : Verdict::fine;
}

}  // namespace fabricprobe
