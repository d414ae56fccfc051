#include "fabricprobe/compare/compare.hpp"

#include <gmock/gmock.h>

#include "support/files.hpp"
#include "support/journals.hpp"

namespace fabricprobe {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::size_t mebibyte = 1U << 20U;

Comparison compared(const Records& before, const Records& after, const char* config = R"({"seed":1})") {
  return compare({"A", journal_of(before, config)}, {"B", journal_of(after, config)}, {});
}

Record slow_host(const char* name, double gbs) {
  return to_record(Finding{.cause = "slow-host", .hosts = {name}, .details = {{"measured_gbs", gbs}}});
}

Record isolation(double gbs, double noise = 0.02, double latency_us = 2) {
  return {{"kind", "summary"}, {"usual_gbs", gbs}, {"noise", noise}, {"usual_latency_us", latency_us}};
}

TEST(Compare, ItTakesBothTheToleranceAndRangesThatDoNotOverlap) {
  const Timing before{100, 95, 105};
  EXPECT_EQ(judge(before, {109, 108, 110}, 0, {}), Change::same);
  EXPECT_EQ(judge(before, {112, 108, 115}, 0, {}), Change::slower);
  EXPECT_EQ(judge(before, {130, 104, 160}, 0, {}), Change::unclear);
  EXPECT_EQ(judge(before, {80, 79, 81}, 0, {}), Change::faster);
  EXPECT_EQ(judge(before, {109, 108, 110}, 0, {.percent = 5}), Change::slower);
}

TEST(Compare, LatencyMayVaryMoreThanBandwidth) {
  const Records before{point(0, 0.1), point(8, 20), point(mebibyte, 1000)};
  const Comparison result = compared(before, {point(0, 0.4), point(8, 28), point(mebibyte, 1200)});
  ASSERT_EQ(result.regressions(), 1);
  EXPECT_EQ(result.points.matches.at(2).change, Change::slower);
  EXPECT_EQ(compared(before, {point(8, 40)}).regressions(), 1);
}

TEST(Compare, RepeatsGiveASpreadWhereALogHasNone) {
  const Records after{point(mebibyte, 1300)};
  EXPECT_EQ(compared({point(mebibyte, 1000)}, after).regressions(), 1);
  const Comparison result =
      compared({point(mebibyte, 1000), point(mebibyte, 990), point(mebibyte, 1400)}, after);
  EXPECT_EQ(result.regressions(), 0);
  EXPECT_EQ(result.count(Change::unclear), 1);
}

TEST(Compare, OnlyLikeIsHeldAgainstLike) {
  for (const char* other : {R"({"in_place":true})", R"({"ranks":8})", R"({"type":"half"})",
                            R"({"algo":"tree"})", R"({"pacing":"lockstep"})", R"({"transport":"verbs"})"}) {
    const Comparison result =
        compared({point(mebibyte, 1000)}, {point(mebibyte, 5000, other), point(mebibyte, 1000)});
    EXPECT_EQ(result.regressions(), 0) << other;
    EXPECT_EQ(result.points.only_after.size(), 1) << other;
  }
  const Comparison result = compared({point(mebibyte, 1000, R"({"transport":"mpi"})")},
                                     {point(mebibyte, 2000, R"({"transport":"verbs"})")});
  EXPECT_EQ(result.regressions(), 1);
  EXPECT_EQ(result.differences.at(0).after, "verbs");
}

TEST(Compare, SweepsThatChoseDifferentLargestSizesAreComparedPerByte) {
  const char* defaults = R"({"seed":1,"sizes":[]})";
  EXPECT_EQ(compared({point(4 * mebibyte, 4000)}, {point(2 * mebibyte, 2020)}, defaults).regressions(), 0);
  EXPECT_EQ(compared({point(4 * mebibyte, 4000)}, {point(2 * mebibyte, 4000)}, defaults).regressions(), 1);
}

TEST(Compare, ItSaysWhyNothingMatches) {
  const auto refusal = [](const Records& after) {
    return message_of([&] { compared({point(mebibyte, 1)}, after); });
  };
  EXPECT_THAT(refusal({point(mebibyte, 1, R"({"nodes":8})")}), HasSubstr("nodes: 4 against 8"));
  EXPECT_THAT(refusal({point(2 * mebibyte, 1)}), HasSubstr("bytes: 1048576 against 2097152"));
  EXPECT_THAT(refusal({point(mebibyte, 1, R"({"time_us":null,"predicted_us":1})")}),
              HasSubstr("measured against predicted"));
  EXPECT_THAT(refusal({isolation(10), slow_host("n1", 5)}),
              HasSubstr("A holds 1 point, and B holds a run of fabric-isolate"));
  EXPECT_THAT(refusal({}), HasSubstr("B holds no result"));
}

TEST(Compare, WrongDataThatIsNewOrHasSpreadIsARegression) {
  const Record good = point(8, 20, R"({"wrong":0})");
  const Record bad = point(8, 20, R"({"wrong":3})");
  EXPECT_EQ(compared({good}, {bad}).setbacks.at(0).finding.cause, "wrong-data");
  EXPECT_EQ(compared({bad}, {bad}).regressions(), 0);
  EXPECT_EQ(compared({bad}, {bad, point(16, 20, R"({"wrong":1})")}).regressions(), 1);
  EXPECT_THAT(compared({bad}, {good}).remarks, Contains("wrong-data is no longer found"));
}

TEST(Compare, ARunThatHungOrStoppedEarlyDoesNotPass) {
  const Results before("A", journal_of({point(8, 20), point(16, 20)}));
  const Record hang = to_record(Finding{.cause = "hang", .hosts = {"n2"}});
  Records stopped = journal_of({point(8, 20)});
  stopped.pop_back();
  EXPECT_EQ(compare(before, {"B", stopped}, {}).setbacks.at(0).finding.cause, "unfinished");
  EXPECT_EQ(compare(before, {"B", {run_record("sweep", true), hang}}, {}).setbacks.at(0).finding.cause,
            "hang");
  EXPECT_EQ(compare(before, {"B", journal_of({point(8, 20), hang, {{"kind", "resume"}}, point(16, 20)})}, {})
                .regressions(),
            0);
}

TEST(Compare, IsolationsByTheirFaultsAndTheirUsualPair) {
  const Records before{slow_host("n1", 5), isolation(10)};
  EXPECT_EQ(compared(before, {slow_host("N1.ib", 4.9), isolation(9.8)}).regressions(), 0);
  EXPECT_STREQ(compared(before, {slow_host("n1", 2), isolation(10)}).setbacks.at(0).why, "worse");
  EXPECT_THAT(compared(before, {slow_host("n2", 5), isolation(10)}).setbacks.at(0).finding.hosts,
              ElementsAre("n2"));
  EXPECT_EQ(compared(before, {isolation(8)}).setbacks.at(0).finding.cause, "slow-fabric");
  EXPECT_EQ(compared(before, {isolation(8, 0.25)}).regressions(), 0);
  EXPECT_EQ(compared(before, {isolation(10, 0.02, 5)}).regressions(), 1);
}

TEST(Compare, ItListsWhatDiffersInHostsCablesAndOptions) {
  const auto wiring = [](const std::string& cables) {
    return json(
        R"({"kind":"wiring","switches":[{"name":"e","level":1,"hosts":[]},{"name":"s","level":2,"hosts":[]}],
      "cables":[)" +
        cables + "]}");
  };
  const Results before("A", journal_of({point(8, 1), host("n1", "20.1"), host("n2", "20.1"),
                                        wiring("[0,5,1,1,4],[0,6,1,2,4]")},
                                       R"({"hosts":"n[1-2]","window":4})"));
  const Results after(
      "B", journal_of({point(8, 1), host("n1", "20.2"), host("n2", "20.2", 8), wiring("[0,5,1,1,1]")},
                      R"({"hosts":"n[1-2]","window":8})"));
  std::vector<std::string> lines;
  for (const Difference& d : compare(before, after, {}).differences)
    lines.push_back(fmt::format("{}|{}|{}|{}", d.what, listed(d.hosts), d.before, d.after));
  EXPECT_THAT(lines,
              ElementsAre("adapter firmware|n1, n2|20.1|20.2", "adapter PCIe|n2|16 GT/s, x16|16 GT/s, x8",
                          "window||4|8", "cable on e:5||to s:1 at 4.00 GB/s|to s:1 at 1.00 GB/s",
                          "cable on e:6||to s:2 at 4.00 GB/s|"));
}

}  // namespace
}  // namespace fabricprobe
