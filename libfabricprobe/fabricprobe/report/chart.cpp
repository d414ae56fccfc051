#include "fabricprobe/report/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "fabricprobe/text/quantities.hpp"

namespace fabricprobe {
namespace {

// The frame, in the picture's pixels.
constexpr double plot_left = 62;
constexpr double plot_right = 530;
constexpr double plot_top = 12;
constexpr double plot_bottom = 262;

struct Axis {
  double least = 0;
  double most = 1;
  bool logarithmic = false;
  std::vector<std::pair<double, std::string>> ticks;

  /// From 0 to 1.
  [[nodiscard]] double share(double value) const {
    return logarithmic ? std::log(value / least) / std::log(most / least) : (value - least) / (most - least);
  }
};

Axis linear_axis(double most, double smallest_step) {
  const double decade = std::pow(10, std::floor(std::log10(most / 6)));
  const double multiple = most / decade <= 7 ? 1 : most / decade <= 14 ? 2 : most / decade <= 35 ? 5 : 10;
  const double step = std::max(smallest_step, multiple * decade);
  Axis axis{.most = 1.06 * most};
  for (int i = 0; i * step <= axis.most; ++i)
    axis.ticks.emplace_back(i * step, fmt::format("{:g}", i * step));
  return axis;
}

Axis size_axis(double least, double most) {
  Axis axis{least / 1.5, most * 1.5, true};
  const int first = static_cast<int>(std::ceil(std::log2(axis.least)));
  const int last = static_cast<int>(std::min(62.0, std::log2(axis.most)));
  const int step = last - first > 21 ? 5 : 1 + ((last - first) / 7);
  for (int power = std::max(0, first); power <= last; ++power) {
    if (power % step == 0)
      axis.ticks.emplace_back(std::ldexp(1, power), format_size(std::size_t{1} << power));
  }
  return axis;
}

Axis decade_axis(double least, double most) {
  const int first = static_cast<int>(std::floor(std::log10(least)));
  const int last = static_cast<int>(std::floor(std::log10(most))) + 1;
  Axis axis{std::pow(10, first), std::pow(10, last), true};
  for (int power = first; power <= last; ++power)
    axis.ticks.emplace_back(std::pow(10, power), fmt::format("{:.10g}", std::pow(10, power)));
  return axis;
}

/// Okabe and Ito's colours, as in the gnuplot figures.
const char* colour_of(const Curve& curve) {
  constexpr std::array colours{"#009E73", "#0072B2", "#555555", "#E69F00",
                               "#D55E00", "#CC79A7", "#56B4E9", "#000000"};
  return colours.at(curve.look % colours.size());
}

Html symbol(const Curve& curve, double x, double y, const std::string& note) {
  constexpr std::array outlines{"m0-4.5 4.5 4.5-4.5 4.5-4.5-4.5z",
                                "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0", "m-3-3h6v6h-6z",
                                "m0-4.5 4 7.5h-8z", "m0 4.5 4-7.5h-8z"};
  return html("<path d='M{:.1f} {:.1f}{}' fill='{}'><title>{}</title></path>", x, y,
              outlines.at(curve.look % outlines.size()), colour_of(curve), note);
}

struct Frame {
  Axis across;
  Axis up;

  [[nodiscard]] double x(double value) const {
    return plot_left + ((plot_right - plot_left) * across.share(value));
  }
  [[nodiscard]] double y(double value) const {
    return plot_bottom - ((plot_bottom - plot_top) * up.share(value));
  }

  [[nodiscard]] Html grid() const {
    Html drawn;
    for (const auto& [value, label] : up.ticks) {
      drawn += html("<path class=grid d='M{} {:.1f}H{}'/><text x={} y={:.1f} class=end>{}</text>", plot_left,
                    y(value), plot_right, plot_left - 6, y(value) + 4, label);
    }
    for (const auto& [value, label] : across.ticks) {
      drawn += html("<path class=axis d='M{0:.1f} {1}v4'/><text x={0:.1f} y={2} class=mid>{3}</text>",
                    x(value), plot_bottom, plot_bottom + 17, label);
    }
    return drawn +=
           html("<path class=axis d='M{} {}V{}H{}'/>\n", plot_left, plot_top, plot_bottom, plot_right);
  }

  [[nodiscard]] Html line(const Curve& curve, const std::vector<Mark>& marks, double width) const {
    if (marks.size() == 1 && width > 1) {
      return html("<path d='M{:.1f} {:.1f}h20' stroke='{}' stroke-width='{}'/>", x(marks[0].x) - 10,
                  y(marks[0].y), colour_of(curve), width);
    }
    std::string points;
    for (const Mark& mark : marks) points += fmt::format("{:.1f},{:.1f} ", x(mark.x), y(mark.y));
    return html("<polyline points='{}' fill=none stroke='{}' stroke-width='{}'/>", points, colour_of(curve),
                width);
  }

  /// As in the gnuplot figures, thick lines are predictions, and where there are none thin ones join the
  /// marks.
  [[nodiscard]] Html plot(const Curve& curve) const {
    Html drawn =
        curve.predicted.empty() ? line(curve, curve.measured, 0.7) : line(curve, curve.predicted, 1.8);
    for (const Mark& mark : curve.measured.empty() ? curve.predicted : curve.measured) {
      if (mark.low < mark.high) {
        drawn += html("<path d='M{:.1f} {:.1f}V{:.1f}' stroke='{}'/>", x(mark.x), y(mark.low), y(mark.high),
                      colour_of(curve));
      }
      drawn += symbol(curve, x(mark.x), y(mark.y), curve.name + ": " + mark.note);
    }
    return drawn += html("\n");
  }
};

}  // namespace

Html draw(const Chart& chart) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Curve& curve : chart.curves) {
    for (const auto* marks : {&curve.measured, &curve.predicted}) {
      for (const Mark& mark : *marks) {
        xs.push_back(mark.x);
        ys.insert(ys.end(), {mark.low, mark.high});
      }
    }
  }
  if (xs.empty()) return {};
  const auto [least_x, most_x] = std::ranges::minmax(xs);
  const auto [least_y, most_y] = std::ranges::minmax(ys);
  const Frame frame{chart.x_is_size ? size_axis(least_x, most_x) : linear_axis(std::max(1.0, most_x), 1),
                    chart.y_is_logarithmic ? decade_axis(least_y, most_y)
                                           : linear_axis(std::max({most_y, chart.line_rate, 1e-9}), 0)};

  Html body = frame.grid();
  Html key;
  for (const Curve& curve : chart.curves) {
    body += frame.plot(curve);
    key += html("<span><svg width=12 height=12>{}</svg> {}</span> ", symbol(curve, 6, 6, curve.name),
                curve.name);
  }
  if (std::ranges::any_of(chart.curves, [](const Curve& curve) { return !curve.predicted.empty(); }))
    key += html(
        "<span><svg width=22 height=12><path class=axis stroke-width=2 d='M0 7h22'/></svg> "
        "predicted</span> ");
  if (chart.line_rate > 0) {
    body += html("<path class='axis dashed' d='M{} {:.1f}H{}'/>", plot_left, frame.y(chart.line_rate),
                 plot_right);
    key +=
        html("<span><svg width=22 height=12><path class='axis dashed' d='M0 7h22'/></svg> line rate</span>");
  }
  return html(
      "<figure class=chart><figcaption>{0}</figcaption>\n<svg viewBox='0 0 550 302' role=img "
      "aria-label='{0}'>\n{1}"
      "<text x={2} y=298 class=mid>{3}</text><text transform='translate(12 {4})rotate(-90)' "
      "class=mid>{5}</text>"
      "</svg>\n<div class=key>{6}</div></figure>\n",
      chart.title, body, (plot_left + plot_right) / 2, chart.x_name, (plot_top + plot_bottom) / 2,
      chart.y_name, key);
}

}  // namespace fabricprobe
