#pragma once

#include <string>

#include "fabricprobe/journal/point.hpp"

namespace fabricprobe {

/// The table that a sweep prints row by row. Its other lines start with `#`, so awk and gnuplot can read it
/// too.
struct PointTable {
  bool measured = true;
  bool predicted = true;
  bool several_types = false;  ///< Or operations.
  std::size_t algorithm_width = 0;
  bool transfers = false;  ///< They are timed or predicted alone, too.
  bool job = false;
  bool today = false;     ///< Something is taken away, and the rows say what they gave with it.
  bool imported = false;  ///< The rows of nccl-tests have two halves, and neither an order nor a verdict.

  [[nodiscard]] std::string heading() const;
  [[nodiscard]] std::string row(const Point& point) const;
};

}  // namespace fabricprobe
