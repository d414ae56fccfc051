#pragma once

#include <map>
#include <string>
#include <vector>

#include "fabricprobe/job/fabric_view.hpp"
#include "fabricprobe/job/recorder.hpp"
#include "fabricprobe/journal/point.hpp"
#include "fabricprobe/predict/predict.hpp"
#include "fabricprobe/sweep/grid.hpp"

namespace fabricprobe {

/// Journals the predicted load on every cable for the few points that are worth a picture: of each algorithm
/// and order, at the largest size, the largest node count and any that collides worse than those before it.
class LoadLog {
 public:
  /// The allocation must have a topology.
  LoadLog(const Allocation& allocation, const std::vector<Cell>& cells, Recorder& recorder);

  void offer(const Point& point, const Traffic& traffic, const Prediction& prediction);

 private:
  struct Offered {
    int nodes = 0;  ///< Of the last point that was offered.
    double worst_slowdown = 1;
  };

  FabricView view_;
  Recorder* recorder_;
  std::map<std::pair<int, std::string>, std::size_t> largest_sizes_;  ///< By node count and dimension.
  std::map<std::pair<std::string, std::string>, Offered> series_;
};

}  // namespace fabricprobe
