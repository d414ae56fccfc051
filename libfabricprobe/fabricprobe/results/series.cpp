#include "fabricprobe/results/series.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace fabricprobe {

SeriesPoint to_series_point(const Record& record) {
  SeriesPoint point{to_point(record)};
  for (const char* key : {"transport", "memory", "path"}) {
    const auto value = record.find(key);
    if (value != record.end() && value->is_string())
      point.means += (point.means.empty() ? "" : " ") + value->get<std::string>();
  }
  return point;
}

std::vector<SeriesPoint> series_points(const std::vector<Record>& records) {
  std::vector<SeriesPoint> points;
  for (const Record& record : records) {
    if (is_kind(record, "point")) points.push_back(to_series_point(record));
  }
  std::ranges::stable_sort(points, {}, [](const Point& p) { return std::pair(p.size, p.nodes); });
  return points;
}

SeriesNames::SeriesNames(const std::vector<SeriesPoint>& points) {
  for (const SeriesPoint& point : points) {
    const auto traits = traits_of(point);
    for (std::size_t i = 0; i < traits.size(); ++i) seen_[{point.collective, i}].insert(traits.at(i));
  }
}

std::string SeriesNames::title(const SeriesPoint& point) const {
  return point.order + distinctions(point, 0, ", ");
}

std::string SeriesNames::file(const SeriesPoint& point) const {
  std::string name =
      fmt::format("{}-{}-{}{}", point.collective, point.algo, point.order, distinctions(point, 1, "-"));
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return name + ".dat";
}

std::array<std::string, 7> SeriesNames::traits_of(const SeriesPoint& point) {
  return {point.algo,
          point.type,
          point.op,
          point.pacing,
          point.in_place ? "in place" : "out of place",
          fmt::format("ppn {}", point.ranks / std::max(1, point.nodes)),
          point.means};
}

std::string SeriesNames::distinctions(const SeriesPoint& point, std::size_t first,
                                      const char* separator) const {
  const auto traits = traits_of(point);
  std::string text;
  for (std::size_t i = first; i < traits.size(); ++i) {
    if (!traits.at(i).empty() && seen_.at({point.collective, i}).size() > 1) text += separator + traits.at(i);
  }
  return text;
}

}  // namespace fabricprobe
