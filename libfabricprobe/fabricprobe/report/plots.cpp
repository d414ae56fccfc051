#include <algorithm>
#include <array>
#include <cmath>

#include "fabricprobe/report/chart.hpp"
#include "fabricprobe/report/sections.hpp"
#include "fabricprobe/tally.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

using Points = std::vector<const Point*>;

bool usable(const std::optional<double>& value) {
  return value > 0 && std::isfinite(*value);
}

/// What a chart reads from a point.
struct Quantity {
  std::optional<double> Point::* measured;
  std::optional<double> Point::* predicted;  ///< Null if there is no comparable prediction.
  double scale;
  std::string name;
  std::string unit;
};

Quantity throughput_of(const Points& points, double line_gbs) {
  // On one node nothing leaves it, and an imported log may not say what does.
  const auto per_node = [](const Point* p) {
    return p->nodes == 1 || usable(p->node_gbs) || usable(p->predicted_gbs) || p->bytes == 0;
  };
  const bool by_node = std::ranges::all_of(points, per_node) &&
                       std::ranges::any_of(points, [](const Point* p) { return p->nodes > 1; });
  const auto measured = by_node ? &Point::node_gbs : &Point::busbw;
  double peak = line_gbs;
  for (const Point* p : points)
    peak = std::max({peak, (p->*measured).value_or(0), p->predicted_gbs.value_or(0)});
  const bool slow = peak < 0.1;
  return {measured, by_node ? &Point::predicted_gbs : nullptr, slow ? 1000.0 : 1.0,
          by_node ? "Throughput per node" : "Bus bandwidth", slow ? "MB/s" : "GB/s"};
}

/// The marks of one curve.
void add_marks(Curve& curve, const Point& point, double x, const Quantity& quantity) {
  const auto mark = [&](double value, const char* source) {
    const double y = value * quantity.scale;
    return Mark{x, y, y, y,
                fmt::format("{} {} {} on {} at {}", source, format_figure(y), quantity.unit,
                            counted(point.nodes, "node"), format_size(point.bytes))};
  };
  if (quantity.predicted != nullptr && usable(point.*quantity.predicted))
    curve.predicted.push_back(mark(*(point.*quantity.predicted), "predicted"));
  if (!usable(point.*quantity.measured)) return;
  Mark& added = curve.measured.emplace_back(mark(*(point.*quantity.measured), "measured"));
  if (!usable(point.time_us)) return;
  for (const std::optional<double>& time : {point.time_min_us, point.time_max_us}) {
    if (!usable(time)) continue;
    const double y =
        quantity.measured == &Point::time_us ? *time * quantity.scale : added.y * *point.time_us / *time;
    added.low = std::min(added.low, y);
    added.high = std::max(added.high, y);
  }
}

class Plotter {
 public:
  Plotter(const SeriesNames& names, Points points, double line_gbs)
      : names_(&names), points_(std::move(points)), line_gbs_(line_gbs) {
    // An order keeps the colour that it has in the gnuplot figures, unless several series share the order.
    constexpr std::array orders{"best", "switch-sorted", "given", "shuffled", "worst-case"};
    std::set<std::pair<std::size_t, std::string>> series;
    for (const Point* point : points_)
      series.emplace(std::ranges::find(orders, point->order) - orders.begin(), names.title(*point));
    const bool plain = std::ranges::all_of(series, [&](const auto& key) {
      return key.first < orders.size() && key.second == orders.at(key.first);
    });
    for (const auto& [place, title] : series) curves_.push_back({title, plain ? place : curves_.size()});
  }

  [[nodiscard]] Html draw_all() const {
    std::map<std::size_t, std::set<int>> counts;
    std::map<int, std::set<std::size_t>> sizes;
    for (const Point* point : points_) {
      counts[point->size].insert(point->nodes);
      sizes[point->nodes].insert(point->size);
    }
    // Logs of different node counts may end at different sizes.
    const auto widest = std::ranges::max_element(counts, {}, [](const auto& entry) {
      return std::pair(entry.second.size() > 1 ? entry.first : 0, entry.first);
    });
    const auto longest =
        std::find_if(sizes.rbegin(), sizes.rend(), [](const auto& entry) { return entry.second.size() > 1; });

    Html charts;
    if (widest->second.size() > 1 || longest == sizes.rend()) {
      const Points shown = where([&](const Point& p) { return p.size == widest->first; });
      charts +=
          chart(shown, format_size(widest->first) + " per rank", throughput_of(shown, line_gbs_), false);
    }
    if (longest != sizes.rend()) {
      const Points shown = where([&](const Point& p) { return p.nodes == longest->first && p.bytes > 0; });
      const std::string condition = longest->first > 0 ? counted(longest->first, "node") : "all ranks";
      charts += chart(shown, condition, throughput_of(shown, line_gbs_), true);
      charts += chart(shown, condition, {&Point::time_us, &Point::predicted_us, 1, "Time", "µs"}, true);
    }
    return charts;
  }

 private:
  template <typename Keep>
  [[nodiscard]] Points where(const Keep& keep) const {
    Points kept;
    std::ranges::copy_if(points_, std::back_inserter(kept), [&](const Point* point) { return keep(*point); });
    return kept;
  }

  [[nodiscard]] Html chart(const Points& points, const std::string& condition, const Quantity& quantity,
                           bool by_size) const {
    const Point& first = *points_.front();
    const bool one_algorithm = std::ranges::count(points_, first.algo, &Point::algo) == std::ssize(points_);
    Chart chart{
        .title = fmt::format("{}{}, {}", one_algorithm ? first.algo + " " : "", first.collective, condition),
        .x_name = by_size ? "Buffer of one rank" : "Nodes",
        .y_name = fmt::format("{} ({})", quantity.name, quantity.unit),
        .x_is_size = by_size,
        .y_is_logarithmic = quantity.measured == &Point::time_us,
        .line_rate = quantity.measured == &Point::node_gbs ? line_gbs_ * quantity.scale : 0,
        .curves = curves_};
    for (const Point* point : points) {
      add_marks(*std::ranges::find(chart.curves, names_->title(*point), &Curve::name), *point,
                by_size ? static_cast<double>(point->bytes) : point->nodes, quantity);
    }
    std::erase_if(chart.curves, [](const Curve& c) { return c.measured.empty() && c.predicted.empty(); });
    return draw(chart);
  }

  const SeriesNames* names_;
  Points points_;
  double line_gbs_;
  std::vector<Curve> curves_;  ///< With no marks yet.
};

}  // namespace

Html plots(const Results& results) {
  double line_gbs = 0;
  for (const Record* rates : results.all("rates"))
    line_gbs = std::max(line_gbs, number_at(*rates, "line_gbs").value_or(0));
  std::map<std::string, Points> collectives;
  for (const Point& point : results.points) collectives[point.collective].push_back(&point);

  const SeriesNames names(results.points);
  Html charts;
  for (const auto& [collective, points] : collectives) charts += Plotter(names, points, line_gbs).draw_all();
  if (charts.empty()) return {};
  const bool spread = std::ranges::any_of(results.points, [](const Point& p) { return p.samples > 1; });
  return html("<div class=charts>\n{}</div>\n<p class=note>{}</p>\n", charts,
              spread ? "Symbols are medians, with bars from the fastest to the slowest sample." : "");
}

}  // namespace fabricprobe
