#pragma once

#include <string>
#include <vector>

#include "fabricprobe/report/html.hpp"

namespace fabricprobe {

struct Mark {
  double x = 0;
  double y = 0;
  double low = 0;  ///< The ends of its error bar.
  double high = 0;
  std::string note;  ///< Shown under the pointer.
};

struct Curve {
  std::string name;
  std::size_t look = 0;  ///< Picks its colour and symbol.
  std::vector<Mark> measured;
  std::vector<Mark> predicted;
};

/// A plot as inline SVG, so that a report needs no gnuplot and its text can be searched.
struct Chart {
  std::string title;
  std::string x_name;
  std::string y_name;
  bool x_is_size = false;  ///< A logarithmic axis of bytes, instead of a linear one of counts.
  bool y_is_logarithmic = false;
  double line_rate = 0;  ///< Zero for no such line.
  std::vector<Curve> curves;
};

/// Nothing if it has no marks. Those on a logarithmic axis must be positive.
Html draw(const Chart& chart);

}  // namespace fabricprobe
