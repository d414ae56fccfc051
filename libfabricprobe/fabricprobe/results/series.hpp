#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "fabricprobe/results/point.hpp"

namespace fabricprobe {

/// The points among the records, by size and then node count.
std::vector<Point> series_points(const std::vector<Record>& records);

/// Names series by order, and by whatever else differs among the points of a collective.
class SeriesNames {
 public:
  explicit SeriesNames(const std::vector<Point>& points);

  [[nodiscard]] std::string title(const Point& point) const;
  /// That of its gnuplot table.
  [[nodiscard]] std::string file(const Point& point) const;

 private:
  [[nodiscard]] std::string distinctions(const Point& point, std::size_t first, const char* separator) const;

  /// The values of each trait, by the points that it has to tell apart.
  std::map<std::pair<std::string, std::size_t>, std::set<std::string>> seen_;
};

}  // namespace fabricprobe
