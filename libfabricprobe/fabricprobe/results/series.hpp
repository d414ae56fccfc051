#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "fabricprobe/results/point.hpp"

namespace fabricprobe {

/// A point, and how its bytes were moved.
struct SeriesPoint : Point {
  std::string means;  ///< Its transport, memory and path, as far as the record gives them.
};

SeriesPoint to_series_point(const Record& record);

/// The points among the records, by size and then node count.
std::vector<SeriesPoint> series_points(const std::vector<Record>& records);

/// Names series by order, and by whatever else differs among the points of a collective.
class SeriesNames {
 public:
  explicit SeriesNames(const std::vector<SeriesPoint>& points);

  [[nodiscard]] std::string title(const SeriesPoint& point) const;
  /// That of its gnuplot table.
  [[nodiscard]] std::string file(const SeriesPoint& point) const;

 private:
  static std::array<std::string, 7> traits_of(const SeriesPoint& point);
  [[nodiscard]] std::string distinctions(const SeriesPoint& point, std::size_t first,
                                         const char* separator) const;

  std::map<std::pair<std::string, std::size_t>, std::set<std::string>> seen_;
};

}  // namespace fabricprobe
