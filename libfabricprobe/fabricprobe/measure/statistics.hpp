#pragma once

#include <algorithm>
#include <vector>

namespace fabricprobe {

/// Interpolates between neighbours. `values` must not be empty.
inline double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, values.size() - 1);
  return values[below] + ((values[above] - values[below]) * (position - static_cast<double>(below)));
}

inline double median(std::vector<double> values) {
  return quantile(std::move(values), 0.5);
}

}  // namespace fabricprobe
