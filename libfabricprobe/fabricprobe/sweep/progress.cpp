#include "fabricprobe/sweep/progress.hpp"

#include <cmath>

namespace fabricprobe {

Progress::Progress(const std::vector<Cell>& cells, std::size_t points_per_cell, double rank_gbs)
    : rank_gbs_(rank_gbs > 0 ? rank_gbs : Network::fallback_gbs),
      points_per_cell_(points_per_cell),
      points_(cells.size() * points_per_cell) {
  for (const Cell& cell : cells) weight_left_ += weight(cell);
}

double Progress::weight(const Cell& cell) const {
  constexpr double overhead_seconds = 0.02;
  return overhead_seconds + (static_cast<double>(cell.size) / rank_gbs_ / 1e9);
}

void Progress::advance(const Cell& cell, bool worked) {
  points_done_ += points_per_cell_;
  weight_left_ -= weight(cell);
  weight_worked_ += worked ? weight(cell) : 0;
}

std::string Progress::status() const {
  std::string status = fmt::format("{} of {} points", points_done_, points_);
  if (weight_worked_ == 0) return status;
  const double left =
      coll::Seconds(std::chrono::steady_clock::now() - start_).count() * weight_left_ / weight_worked_;
  return left < 100 ? fmt::format("{}, about {:.0f} s left", status, std::ceil(left))
                    : fmt::format("{}, about {:.0f} min left", status, left / 60);
}

}  // namespace fabricprobe
