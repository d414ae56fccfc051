#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "fabricprobe/sweep/grid.hpp"

namespace fabricprobe {

/// Estimates the time left from the time taken, weighing each cell by its size.
class Progress {
 public:
  /// `rank_gbs` may be zero if unknown.
  Progress(const std::vector<Cell>& cells, std::size_t points_per_cell, double rank_gbs);

  /// `worked` is false for a cell that an earlier launch had finished.
  void advance(const Cell& cell, bool worked);

  /// "12 of 60 points, about 40 s left".
  [[nodiscard]] std::string status() const;

 private:
  [[nodiscard]] double weight(const Cell& cell) const;

  double rank_gbs_;
  std::size_t points_per_cell_;
  std::size_t points_;
  std::size_t points_done_ = 0;
  double weight_left_ = 0;
  double weight_worked_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fabricprobe
