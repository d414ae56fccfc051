#include <gmock/gmock.h>

#include "support/nccl_logs.hpp"

namespace {

using namespace fabricprobe;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<Observation> observe_log(const std::string& text, const ExplainOptions& options = {}) {
  return observe(records_in(text), options);
}

TEST(Explain, AHealthyRunHasFiguresAndNoWarning) {
  const auto all = observe_log(smooth_log({"a", "b"}, 11), {.adapters = 1, .adapter_gbs = 12.5});
  EXPECT_NEAR(about("floor", all).at(0).figures["floor_us"].get<double>(), 20, 0.1);
  EXPECT_EQ(about("peak", all).at(0).figures["busbw"], 11);
  // 20 us x 11 GB/s is 220 kB.
  EXPECT_EQ(about("half-bandwidth", all).at(0).figures["bytes"], 256 << 10);
  EXPECT_NEAR(about("line-rate", all).at(0).figures["share"].get<double>(), 0.88, 1e-9);
  for (const Observation& observation : all) {
    EXPECT_EQ(observation.level, Level::note) << observation.topic;
    EXPECT_NE(observation.observed, "");
    EXPECT_NE(observation.next, "");
  }
}

TEST(Explain, TellsACliffFromADisturbance) {
  const std::string start = log_head({"a", "b"}) + log_row(1U << 20U, 100);
  const auto cliff = about("cliff", observe_log(start + log_row(2U << 20U, 600))).at(0);
  EXPECT_EQ(cliff.level, Level::warning);
  EXPECT_EQ(cliff.figures["time_ratio"], 6);
  EXPECT_EQ(cliff.command, "mpirun -np 2 -H a:1,b:1 -x NCCL_PROTO=LL all_reduce_perf -b 1M -e 2M -f 2");
  EXPECT_EQ(about("cliff", observe_log(start + "2097152 1 float sum -1 600 3.50 3.50 0 190 11.04 11.04 0"))
                .at(0)
                .level,
            Level::note);
  EXPECT_EQ(about("reversal", observe_log(start + log_row(2U << 20U, 60))).at(0).level, Level::warning);
  EXPECT_THAT(about("peak", observe_log(start + log_row(2U << 20U, 120))).at(0).inferred,
              HasSubstr("still rising"));
}

TEST(Explain, NamesTheHostsThatDisagreeAboutATree) {
  const std::string log = sample_log("ring.log");
  EXPECT_EQ(about("trees", observe_log(log)).at(0).figures["complete"], true);
  const auto broken = about("inconsistent-trees", observe_log(replaced(log, "->6->4", "->6->2"))).at(0);
  EXPECT_EQ(broken.level, Level::fault);
  EXPECT_THAT(broken.hosts, ElementsAre("n001", "n005"));
  // A rank whose line is missing contradicts nobody.
  EXPECT_EQ(about("trees", observe_log(replaced(log, "Trees [0] 7/", "x"))).at(0).figures["complete"], false);
}

TEST(Explain, NamesTheHostWithoutGpuDirectOrWithAnIdleAdapter) {
  std::string log = smooth_log({"a", "b", "c"}, 10);
  std::string lines;
  for (int rank = 0; rank < 3; ++rank) {
    for (int channel = 0; channel < 2; ++channel) {
      lines +=
          fmt::format("h:1:1 [0] NCCL INFO Channel 0{}/0 : {}[0] -> {}[0] [send] via NET/IB/{}{}\n", channel,
                      rank, (rank + 1) % 3, rank == 1 ? 0 : channel, rank == 2 ? "" : "/GDRDMA");
    }
  }
  const auto all = observe_log(replaced(log, "# size", lines + "# size"));
  EXPECT_THAT(about("adapter-balance", all).at(0).hosts, ElementsAre("b"));
  EXPECT_THAT(about("no-gpudirect", all).at(0).hosts, ElementsAre("c"));
  EXPECT_EQ(about("line-rate", all).at(0).figures["adapters"], 2);
}

TEST(Explain, LaysTheRingOnTheRoutesAndProposesAnOrderThatCuresIt) {
  const Network network = network_of("fattree:leaves=2,hosts=4,uplinks=1,rate=12.5");
  const auto all = observe_log(sample_log("ring.log"), {.network = &network});
  const Observation ring = about("ring-routes", all).at(0);
  EXPECT_EQ(ring.figures["logged"], true);
  EXPECT_EQ(ring.figures["slowdown"], 2);
  EXPECT_THAT(ring.links, testing::Contains("leaf0:5"));
  const auto collision =
      std::ranges::find_if(ring.records, [](const Record& r) { return r["link"] == "leaf0:5"; });
  EXPECT_EQ(collision->at("pairs").dump(), R"([["n000","n004"],["n001","n005"]])");

  const auto cured = observe_log(smooth_log(about("host-order", all).at(0).hosts, 10), {.network = &network});
  EXPECT_EQ(about("ring-routes", cured).at(0).figures["collisions"], 0);
  EXPECT_EQ(about("ring-routes", cured).at(0).figures["logged"], false);
}

std::vector<Observation> observe_pairs(
    const std::vector<std::tuple<std::string, std::string, double>>& pairs) {
  std::string log;
  for (const auto& [a, b, algbw] : pairs) log += algbw > 0 ? smooth_log({a, b}, algbw) : log_head({a, b});
  return observe_log(log);
}

TEST(ExplainPairs, NamesTheHostThatTheSlowOnesShare) {
  const auto all = observe_pairs({{"a", "b", 10}, {"c", "d", 4}, {"b", "c", 0}, {"a", "d", 9.6}});
  ASSERT_EQ(about("slow-host", all).size(), 1);
  EXPECT_THAT(about("slow-host", all)[0].hosts, ElementsAre("c"));
  EXPECT_TRUE(about("inconclusive", all).empty());
}

TEST(ExplainPairs, FindsTwoBadHostsAmongAllPairs) {
  std::vector<std::tuple<std::string, std::string, double>> pairs;
  for (int a = 0; a < 5; ++a) {
    for (int b = a + 1; b < 5; ++b)
      pairs.emplace_back(fmt::format("n{}", a), fmt::format("n{}", b), a < 2 ? 5 : 10);
  }
  const auto accused = about("slow-host", observe_pairs(pairs));
  ASSERT_EQ(accused.size(), 2);
  EXPECT_EQ(accused[0].hosts.at(0) + accused[1].hosts.at(0), "n0n1");
}

TEST(ExplainPairs, AsksForTheRetestThatWouldDecideAndQuotesIt) {
  const auto all = observe_pairs({{"a", "b", 10}, {"$(c)", "d", 4}});
  EXPECT_TRUE(about("slow-host", all).empty());
  EXPECT_EQ(about("inconclusive", all).at(0).command,
            "mpirun -np 2 -H '$(c):1,a:1' all_reduce_perf -b 256M -e 1G -f 2");
}

TEST(ExplainPairs, AccusesNoHostOfABadPathOrOfNothing) {
  const auto path = observe_pairs({{"a", "b", 10}, {"c", "d", 10}, {"b", "c", 4}});
  EXPECT_TRUE(about("slow-host", path).empty());
  EXPECT_THAT(about("inconclusive", path).at(0).inferred, HasSubstr("the path"));
  EXPECT_EQ(about("pairs", observe_pairs({{"a", "b", 10}, {"c", "d", 9}})).at(0).figures["bad_pairs"], 0);
}

TEST(Explain, SeveralLogsAreASweepOverNodes) {
  const auto gain =
      about("scaling", observe_log(smooth_log({"a"}, 72, 8) + smooth_log({"a", "b"}, 83, 8))).at(0);
  EXPECT_THAT(gain.inferred, HasSubstr("+7.1% from the formula alone"));
  EXPECT_THAT(gain.inferred, HasSubstr("+15.2%"));
  const auto fall =
      about("scaling", observe_log(smooth_log({"a", "b"}, 10) + smooth_log({"a", "b", "c", "d"}, 4))).at(0);
  EXPECT_EQ(fall.level, Level::warning);
  EXPECT_THAT(fall.inferred, HasSubstr("On 4 nodes each sends 40% less"));
}

}  // namespace
