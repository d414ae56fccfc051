#include "fabricprobe/results/point_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "fabricprobe/text/quantities.hpp"

namespace fabricprobe {
namespace {

struct Cell {
  const char* title;
  std::size_t width;
  std::string text;
  bool left = false;
};

std::string figure(const std::optional<double>& value) {
  return value ? format_figure(*value) : "-";
}

std::vector<Cell> cells_of(const PointTable& table, const Point& p) {
  std::vector<Cell> cells{{"# order", 13, p.order, true},
                          {"algo", std::max<std::size_t>(4, table.algorithm_width), p.algo, true},
                          {"nodes", 5, std::to_string(p.nodes)},
                          {"bytes", table.imported ? 11U : 10U, std::to_string(p.bytes)}};
  if (table.imported) cells[0] = {"# half", 12, p.in_place ? "in-place" : "out-of-place", true};
  if (table.several_types) cells.insert(cells.end(), {{"type", 8, p.type}, {"op", 4, p.op}});
  if (table.measured) {
    cells.insert(cells.end(), {{"time_us", 8, figure(p.time_us)},
                               {"spread", 6, p.spread()},
                               {"algbw", 8, figure(p.algbw)},
                               {"busbw", 8, figure(p.busbw)},
                               {"wrong", 5, p.wrong ? std::to_string(*p.wrong) : "-"},
                               {"node_gbs", 9, figure(p.node_gbs)}});
  }
  if (table.predicted) {
    cells.push_back({"predicted", 9, figure(p.predicted_gbs) + (p.sampled ? "~" : "")});
    cells.push_back({"lockstep", 9, figure(p.lockstep_gbs)});
    if (!table.measured) cells.push_back({"bound", 9, figure(p.bound_gbs)});
    cells.push_back({"flows", 5, p.busiest_flows ? std::to_string(*p.busiest_flows) : "-"});
    cells.push_back({"busiest_link", 12, p.busiest_link.value_or("-"), true});
  }
  if (table.measured && !table.imported) cells.push_back({"verdict", 9, p.verdict.value_or("-"), true});
  if (p.ran) cells.push_back({"", 0, "ran " + *p.ran, true});
  return cells;
}

std::string line(const std::vector<Cell>& cells, bool titles) {
  std::string text;
  for (const Cell& cell : cells) {
    text += fmt::format(fmt::runtime(cell.left ? "{:<{}} " : "{:>{}} "), titles ? cell.title : cell.text,
                        cell.width);
  }
  return text.substr(0, text.find_last_not_of(' ') + 1) + "\n";
}

}  // namespace

std::string PointTable::heading() const {
  return line(cells_of(*this, {}), /*titles=*/true);
}

std::string PointTable::row(const Point& point) const {
  return line(cells_of(*this, point), /*titles=*/false);
}

}  // namespace fabricprobe
