#pragma once

#include <string>
#include <vector>

#include "fabricprobe/journal/point.hpp"

namespace fabricprobe {

struct Column {
  std::string title;
  std::size_t width;
  std::string text;
  bool left = false;
};

std::string table_line(const std::vector<Column>& columns, bool titles);

/// What follows the row of a point beside a neighbour. Empty for others.
std::string neighbour_comment(const Point& point);

/// The full table, which a sweep prints row by row with --verbose. Its other lines start with `#`, so awk and
/// gnuplot can read it too.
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
