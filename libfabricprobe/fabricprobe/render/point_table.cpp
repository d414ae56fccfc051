#include "fabricprobe/render/point_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "coll/names.hpp"
#include "fabricprobe/assess/conclusions.hpp"
#include "fabricprobe/base/quantities.hpp"

namespace fabricprobe {
namespace {

std::string figure_or_dash(const std::optional<double>& value) {
  return value ? format_figure(*value) : "-";
}

/// These come last, since scripts find the others by their places.
void add_occasional_columns(const PointTable& table, const Point& p, std::vector<Column>& columns) {
  if (table.transfers) {
    columns.push_back(
        {"transfers", 9, figure_or_dash(table.measured ? p.transfers_gbs : p.predicted_transfers_gbs)});
  }
  if (table.today) columns.push_back({"today", 9, figure_or_dash(p.today_gbs)});
  if (table.job) columns.push_back({"dimension", 9, p.dimension ? p.subject() : "-", true});
  if (p.beside) columns.push_back({"", 0, "beside", true});
  if (p.ran) columns.push_back({"", 0, "ran " + *p.ran, true});
}

std::vector<Column> columns_of(const PointTable& table, const Point& p) {
  std::vector<Column> columns{{"# order", 13, p.order, true},
                              {"algo", std::max<std::size_t>(4, table.algorithm_width), p.algo, true},
                              {"nodes", 5, std::to_string(p.nodes)},
                              {"bytes", table.imported ? 11U : 10U, std::to_string(p.bytes)}};
  if (table.imported) columns[0] = {"# half", 12, p.in_place ? "in-place" : "out-of-place", true};
  if (table.several_types) columns.insert(columns.end(), {{"type", 8, p.type}, {"op", 4, p.op}});
  if (table.measured) {
    columns.insert(columns.end(), {{"time_us", 8, figure_or_dash(p.time_us)},
                                   {"spread", 6, p.spread()},
                                   {"algbw", 8, figure_or_dash(p.algbw)},
                                   {"busbw", 8, figure_or_dash(p.busbw)},
                                   {"wrong", 5, p.wrong ? std::to_string(*p.wrong) : "-"},
                                   {"node_gbs", 9, figure_or_dash(p.node_gbs)}});
  }
  if (table.predicted) {
    columns.push_back({"predicted", 9, figure_or_dash(p.predicted_gbs) + (p.sampled ? "~" : "")});
    columns.push_back({"lockstep", 9, figure_or_dash(p.lockstep_gbs)});
    if (!table.measured) columns.push_back({"bound", 9, figure_or_dash(p.bound_gbs)});
    columns.push_back({"flows", 5, p.busiest_flows ? std::to_string(*p.busiest_flows) : "-"});
    columns.push_back({"busiest_link", 12, p.busiest_link.value_or("-"), true});
  }
  if (table.measured && !table.imported)
    columns.push_back({"verdict", 9, std::string(p.verdict ? coll::name(*p.verdict) : "-"), true});
  if (table.measured && (table.transfers || table.job)) columns.back().width = 13;
  add_occasional_columns(table, p, columns);
  return columns;
}

}  // namespace

std::string table_line(const std::vector<Column>& columns, bool titles) {
  std::string text;
  for (const Column& column : columns) {
    text += fmt::format(fmt::runtime(column.left ? "{:<{}} " : "{:>{}} "),
                        titles ? column.title : column.text, column.width);
  }
  return text.substr(0, text.find_last_not_of(' ') + 1) + "\n";
}

std::string neighbour_comment(const Point& point) {
  return point.beside ? fmt::format("#   beside {}, it {}.\n", *point.beside, describe_neighbour(point)) : "";
}

std::string PointTable::heading() const {
  return table_line(columns_of(*this, {}), /*titles=*/true);
}

std::string PointTable::row(const Point& point) const {
  return table_line(columns_of(*this, point), /*titles=*/false) + neighbour_comment(point);
}

}  // namespace fabricprobe
