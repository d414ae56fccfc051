#include "fabricprobe/results/series.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

/// The traits from here on say how the bytes were moved.
constexpr std::size_t first_means = 6;

std::array<std::string, 9> traits_of(const Point& point) {
  return {point.algo,
          point.type,
          point.op,
          point.pacing,
          point.in_place ? "in place" : "out of place",
          fmt::format("ppn {}", point.ranks / std::max(1, point.nodes)),
          point.transport.value_or(""),
          point.memory.value_or(""),
          point.path.value_or("")};
}

/// `mpi` and `nccl` bring their own transport, which their names say already.
std::pair<std::string, std::size_t> scope_of(const Point& point, std::size_t trait) {
  return {trait < first_means ? point.collective : point.collective + " " + point.algo, trait};
}

}  // namespace

std::vector<Point> series_points(const std::vector<Record>& records) {
  std::vector<Point> points;
  for (const Record& record : records) {
    if (is_kind(record, "point")) points.push_back(to_point(record));
  }
  std::ranges::stable_sort(points, {}, [](const Point& p) { return std::pair(p.size, p.nodes); });
  return points;
}

SeriesNames::SeriesNames(const std::vector<Point>& points) {
  for (const Point& point : points) {
    const auto traits = traits_of(point);
    for (std::size_t i = 0; i < traits.size(); ++i) {
      // A prediction holds for any transport and memory.
      if (i < first_means || point.time_us) seen_[scope_of(point, i)].insert(traits.at(i));
    }
  }
}

std::string SeriesNames::title(const Point& point) const {
  return point.order + distinctions(point, 0, ", ");
}

std::string SeriesNames::file(const Point& point) const {
  std::string name =
      fmt::format("{}-{}-{}{}", point.collective, point.algo, point.order, distinctions(point, 1, "-"));
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  constexpr std::size_t longest = 250;
  if (name.size() > longest)
    throw InputError("the series '{}' has too long a name for a file", excerpt(name));
  return name + ".dat";
}

std::string SeriesNames::distinctions(const Point& point, std::size_t first, const char* separator) const {
  const auto traits = traits_of(point);
  std::string text;
  for (std::size_t i = first; i < traits.size(); ++i) {
    const auto values = seen_.find(scope_of(point, i));
    if (!traits.at(i).empty() && values != seen_.end() && values->second.size() > 1)
      text += separator + traits.at(i);
  }
  return text;
}

}  // namespace fabricprobe
