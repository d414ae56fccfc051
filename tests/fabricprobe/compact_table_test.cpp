#include "fabricprobe/render/compact_table.hpp"

#include <gmock/gmock.h>

#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/render/console.hpp"

namespace fabricprobe {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Point timed_point(const std::string& order, std::size_t size, double gbs, Verdict verdict = Verdict::fine) {
  const double us = static_cast<double>(size) / gbs / 1e3;
  return {.algo = "shift",
          .order = order,
          .nodes = 16,
          .size = size,
          .time_us = us,
          .busbw = gbs,
          .node_gbs = gbs,
          .predicted_us = us / 2,
          .predicted_gbs = 2 * gbs,
          .busiest_flows = 2,
          .verdict = verdict};
}

/// With single blanks between the cells.
std::vector<std::string> rows_for(CompactTable& table, const std::vector<Point>& points) {
  for (const Point& point : points) table.add(point);
  const std::string text = table.take_rows();
  std::vector<std::string> rows;
  for (const std::string_view line : split(text, "\n")) {
    EXPECT_LE(line.size(), screen_width) << line;
    rows.push_back(fmt::format("{}", fmt::join(split(line), " ")));
  }
  return rows;
}

TEST(CompactTable, EachOrderHasItsColumnWhicheverFinishesFirst) {
  CompactTable table({.orders = {"given", "best", "shuffled"}, .algorithms = {"shift"}, .node_gbs = 50});
  EXPECT_THAT(rows_for(table, {timed_point("shuffled", 1U << 20U, 12, Verdict::collision),
                               timed_point("given", 1U << 20U, 24)}),
              ElementsAre("16 1 MiB GB/s 24.0 (48.0) - 12.0 (24.0) c"));
  EXPECT_THAT(table.legend(), AllOf(HasSubstr("c = collision"), Not(HasSubstr("wrong"))));
}

TEST(CompactTable, SmallMessagesShowTheirTimeAndSlowFabricsMegabytes) {
  CompactTable table({.orders = {"given", "best"}, .algorithms = {"shift"}, .node_gbs = 0.002});
  const auto row = [&](std::size_t size, double gbs) {
    return rows_for(table, {timed_point("given", size, gbs)}).at(0);
  };
  EXPECT_EQ(row(8, 0.001), "16 8 B us 8.00 (4.00) -");
  EXPECT_EQ(row(8, 0.000001), "16 8 B ms 8.00 (4.00) -");
  EXPECT_EQ(row(1U << 20U, 0.00125), "16 1 MiB MB/s 1.25 (2.50) -");
}

TEST(CompactTable, OneFlowIsNoCollisionUnlessOthersMayBeHashedToItsLink) {
  CompactTable table({.orders = {"given", "best"}, .algorithms = {"shift"}, .node_gbs = 50});
  Point lone = timed_point("given", 1U << 20U, 12, Verdict::collision);
  lone.busiest_flows = 1;
  rows_for(table, {lone});
  EXPECT_THAT(table.legend(), AllOf(HasSubstr("s = slow link"), Not(HasSubstr("collision"))));
  lone.predicted_low_gbs = 10;
  EXPECT_THAT(rows_for(table, {lone}), ElementsAre(HasSubstr(" c ")));
}

TEST(CompactTable, OrdersThatDoNotFitSideBySideGetRows) {
  const std::vector<std::string> orders{"given", "switch-sorted", "best", "shuffled", "worst-case"};
  CompactTable table({{.several_types = true, .algorithm_width = 12}, orders, {"shift", "hierarchical"}});
  std::vector<Point> points;
  for (const std::string& order : orders) points.push_back(timed_point(order, 1U << 30U, 390));
  const std::vector<std::string> rows = rows_for(table, points);
  ASSERT_EQ(rows.size(), orders.size());
  EXPECT_THAT(rows[1], AllOf(HasSubstr("switch-sorted"), HasSubstr("390 (780)")));
}

}  // namespace
}  // namespace fabricprobe
