#pragma once

#include <map>
#include <string>
#include <vector>

#include "fabricprobe/predict/predict.hpp"
#include "fabricprobe/results/point.hpp"
#include "fabricprobe/sweep/grid.hpp"
#include "fabricprobe/sweep/recorder.hpp"
#include "fabricprobe/sweep/wiring.hpp"

namespace fabricprobe {

/// Journals the predicted load on every cable for the few points that are worth a picture: of each algorithm
/// and order, at the largest size, the largest node count and any that collides worse than those before it.
class LoadLog {
 public:
  /// The site must have a topology.
  LoadLog(const Site& site, const std::vector<Cell>& cells, Recorder& recorder);

  void offer(const Point& point, const Traffic& traffic, const Prediction& prediction);

 private:
  struct Series {
    int nodes = 0;  ///< Of the last point that was offered.
    double worst_slowdown = 1;
  };

  Wiring wiring_;
  Recorder* recorder_;
  std::map<int, std::size_t> largest_sizes_;  ///< By node count.
  std::map<std::pair<std::string, std::string>, Series> series_;
};

}  // namespace fabricprobe
