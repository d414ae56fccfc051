// A sweep provokes collisions on purpose, and those speak against no fabric.
#include "fabricprobe/explain/placements.hpp"

#include <gmock/gmock.h>

#include "fabricprobe/assess/assess.hpp"
#include "support/nccl_logs.hpp"

namespace fabricprobe {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// As predicted, on hosts that can send 50 GB/s.
Point placed_point(const std::string& order, int nodes, double gbs, int flows = 2) {
  constexpr std::size_t size = 1U << 30U;
  return {.collective = "alltoall",
          .algo = "shift",
          .order = order,
          .nodes = nodes,
          .ranks = nodes,
          .size = size,
          .bytes = size,
          .time_us = size / gbs / 1e3,
          .algbw = gbs,
          .busbw = gbs,
          .node_gbs = gbs,
          .predicted_us = size / gbs / 1e3,
          .predicted_gbs = gbs,
          .busiest_link = "leaf0:5",
          .busiest_flows = flows,
          .verdict = gbs < 45 ? Verdict::collision : Verdict::fine};
}

Cabling two_cables(double second_gbs = 50) {
  return {.switches = {{.hosts = {{.host = "a", .gbs = 50}, {.host = "b", .gbs = second_gbs}}}}};
}

Assessment assess_sweep(const std::vector<Point>& points,
                        const std::vector<Entry>& checks = {two_cables(), Probed{}}) {
  Runs runs(1);
  runs[0].add(RunRates{.line_gbs = 50});
  for (const Entry& entry : checks) runs[0].add(entry);
  for (const Point& point : points) runs[0].add(point);
  runs[0].add(End{});
  return assess(runs);
}

TEST(Placements, OrdersThatAreMeantToCollideLeaveAFabricHealthy) {
  const Assessment assessment = assess_sweep(
      {placed_point("given", 4, 48), placed_point("given", 6, 30), placed_point("given", 8, 48),
       placed_point("shuffled", 4, 48), placed_point("shuffled", 8, 24), placed_point("worst-case", 8, 12)});
  EXPECT_EQ(assessment.standing, Standing::fine);
  EXPECT_THAT(assessment.at(Level::warning), IsEmpty());
  EXPECT_EQ(assessment.headline, "No fault found: the fabric is healthy, and host order is worth 4.0x");
  EXPECT_THAT(assessment.summary.at(0).evidence,
              AllOf(HasSubstr("48.0 GB/s per node in given order and 12.0 in worst-case"),
                    HasSubstr("even in the given order on 6 nodes")));
}

TEST(Placements, AFabricIsCalledHealthyOnlyIfItWasProbedAndHasNoSlowCable) {
  const std::vector points{placed_point("given", 8, 48), placed_point("worst-case", 8, 12)};
  SlowFlow slow;
  slow.pairs = {{"a", "b"}};
  for (const std::vector<Entry>& checks : std::vector<std::vector<Entry>>{
           {two_cables()}, {Probed{}}, {two_cables(25), Probed{}}, {two_cables(), Probed{}, slow}})
    EXPECT_THAT(assess_sweep(points, checks).headline, Not(HasSubstr("healthy")));
}

TEST(Placements, WhatAJobWouldSufferStaysAWarning) {
  const Assessment crowded = assess_sweep({placed_point("given", 8, 24), placed_point("worst-case", 8, 12)});
  EXPECT_EQ(crowded.standing, Standing::warning);
  EXPECT_EQ(crowded.headline, "No fault found, but busy links slow the given order");
  const Assessment lone = assess_sweep({placed_point("shuffled", 8, 24, /*flows=*/1)});
  EXPECT_EQ(lone.standing, Standing::warning);
  EXPECT_EQ(lone.headline, "No fault found, but a slow link holds back the shuffled order");
}

TEST(Placements, AShuffleDoesNotWinByNoiseAndOtherwiseOnlyByLuck) {
  const auto observe_with = [](double given_gbs) {
    return assess_sweep({placed_point("given", 4, 48), placed_point("shuffled", 4, 48),
                         placed_point("given", 8, given_gbs), placed_point("shuffled", 8, 49),
                         placed_point("switch-sorted", 8, 24)})
        .findings;
  };
  const std::vector<Finding> close = observe_with(47);
  EXPECT_EQ(json(about("orders", close).at(0).details)["best"], "given");
  EXPECT_THAT(about("peak", close).at(0).inferred_from, HasSubstr("given order"));
  EXPECT_THAT(about("orders", observe_with(30)).at(0).inferred, HasSubstr("luck"));
}

TEST(Placements, EachPairOfHostsIsListedOnceWithItsFlows) {
  EXPECT_EQ(list_flows({{"b", "a"}, {"c", "d"}, {"b", "a"}, {"a", "b"}, {"b", "a"}}, 3), "b>a x3, c>d, a>b");
}

}  // namespace
}  // namespace fabricprobe
