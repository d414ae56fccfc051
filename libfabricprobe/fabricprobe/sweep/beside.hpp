#pragma once

#include <optional>

#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/journal/point.hpp"
#include "fabricprobe/predict/neighbour.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe {

/// Makes of a sweep's points the same ones beside a neighbour. It refers to the allocation.
class Beside {
 public:
  /// `bytes` is the buffer of each of the neighbour's ranks.
  Beside(const Neighbour& neighbour, const Allocation& allocation, std::size_t bytes);

  /// What it would be, with no figure that depends on the neighbour.
  [[nodiscard]] Point identify(const Point& alone) const;
  /// `traffic` is null for a point with no prediction.
  [[nodiscard]] Point predict(const Point& alone, const Traffic* traffic, coll::Pacing pacing) const;
  /// Times the trial's runs one by one, alone and then with the neighbour. Throws Stall.
  void measure(Point& point, const Point& alone, Trial trial, const Volume& volume, Cluster& cluster) const;

 private:
  Neighbour neighbour_;
  const Allocation* allocation_;
  Trial::Beside work_;
  std::optional<Phase> phase_;  ///< If the topology has its hosts.
};

}  // namespace fabricprobe
