#include "fabricprobe/judge/judge.hpp"

#include <gmock/gmock.h>

namespace fabricprobe {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using enum PartStatus;

/// Each part is a component of its own, and all are peers.
Judge judge_of(const std::vector<Known<double>>& rates) {
  Layout layout{.families = {ComponentId(rates.size())}};
  for (const Known<double>& rate : rates)
    layout.parts.push_back({ComponentId(layout.parts.size()), rate, FamilyId(0), {FamilyId(0)}});
  return {layout, {.probes_to_pass = threshold::probes_to_pass, .rates_add = true}};
}

Known<double> rated(double gbs) {
  return {gbs, Origin::stated, "the test"};
}

Measurement flow(const std::vector<int>& path, double rate, bool sure = true) {
  Measurement measured{.ends = {path.front(), path.back()}, .rate = rate, .amount = rate, .sure = sure};
  for (const int part : path) measured.parts.emplace_back(part);
  return measured;
}

void repeat(Judge& judge, const std::vector<Measurement>& round, int times = threshold::probes_to_pass) {
  for (int i = 0; i < times; ++i) judge.add(round);
  judge.review();
}

/// Part 2 is slow with two partners, which do well with each other before, and perhaps after.
Ruling rule_on_slow_part(const Known<double>& rate, bool sure, bool partners_again) {
  Judge judge = judge_of({rate, rate, rate});
  repeat(judge, {flow({0, 1}, 50)});
  repeat(judge, {flow({0, 2}, 5, sure)});
  repeat(judge, {flow({1, 2}, 5, sure)});
  if (partners_again) repeat(judge, {flow({0, 1}, 50)}, 1);
  return judge.rule();
}

TEST(Judge, APartPassesOnlyAfterAWholeRunAtItsRate) {
  Judge judge = judge_of({rated(50), rated(50), rated(50)});
  repeat(judge, {flow({0, 1}, 48)}, threshold::probes_to_pass - 1);
  EXPECT_THAT(judge.rule().parts, Each(unchecked));
  repeat(judge, {flow({0, 1}, 48)}, 1);
  EXPECT_THAT(judge.rule().parts, ElementsAre(passed, passed, unchecked));
}

TEST(Judge, ProofTakesAKnownRateSurePathsAndPartnersThatDoWellAfterwards) {
  EXPECT_THAT(rule_on_slow_part(rated(50), true, true).parts, ElementsAre(passed, passed, failed));
  EXPECT_THAT(rule_on_slow_part({1}, true, true).parts, ElementsAre(passed, passed, suspected));
  EXPECT_THAT(rule_on_slow_part(rated(50), false, true).parts, ElementsAre(passed, passed, suspected));
  EXPECT_THAT(rule_on_slow_part(rated(50), true, false).parts, ElementsAre(passed, passed, suspected));
}

TEST(Judge, TwoPartsThatAreOnlySeenTogetherAreBothSuspected) {
  Judge judge = judge_of({rated(50), rated(50)});
  repeat(judge, {flow({0, 1}, 30)});
  EXPECT_THAT(judge.rule().parts, Each(suspected));
}

TEST(Judge, ASlowerPartThatGetsItsOwnRateSaysNothingAgainstAFasterOne) {
  Judge judge = judge_of({rated(25), rated(50)});
  repeat(judge, {flow({0, 1}, 25)});
  EXPECT_THAT(judge.rule().parts, ElementsAre(passed, unchecked));
  EXPECT_THAT(judge.rule().suspects, IsEmpty());
}

TEST(Judge, FlowsAtTheSameTimeAddUpOnAFastLink) {
  for (const double each : {50.0, 30.0}) {
    Judge judge = judge_of({rated(50), rated(50), rated(50), rated(50), rated(100)});
    repeat(judge, {flow({0, 1}, 50), flow({2, 3}, 50)});
    repeat(judge, {flow({0, 4, 2}, each), flow({1, 4, 3}, each)});
    EXPECT_THAT(judge.rule().parts,
                ElementsAre(passed, passed, passed, passed, each == 50 ? passed : suspected));
  }
}

TEST(Judge, OneSlowProbeAccusesNothing) {
  Judge judge = judge_of({rated(50), rated(50)});
  repeat(judge, {flow({0, 1}, 50)}, 3);
  repeat(judge, {flow({0, 1}, 20)}, 1);
  repeat(judge, {flow({0, 1}, 50)}, threshold::probes_to_pass + 1);
  EXPECT_THAT(judge.rule().parts, Each(passed));
  EXPECT_THAT(judge.rule().suspects, IsEmpty());
}

TEST(Judge, APartThatGathersRareDipsIsSuspectedThoughEveryRetestIsGood) {
  Judge judge = judge_of(std::vector(8, rated(50)));
  for (const int partner : {0, 1, 2, 0, 1, 2}) {
    const auto round = [&](double gbs) {
      return std::vector{flow({partner, 3}, gbs), flow({4, 5}, 50), flow({6, 7}, 50)};
    };
    repeat(judge, round(50), 2 * threshold::probes_to_pass);
    repeat(judge, round(20), 1);
    repeat(judge, round(50));
  }
  repeat(judge, {flow({4, 5}, 50), flow({6, 7}, 50)}, 200);
  EXPECT_THAT(judge.rule().parts,
              ElementsAre(passed, passed, passed, suspected, passed, passed, passed, passed));
}

TEST(Judge, APartThatFlapsDoesNotPassOnItsGoodProbes) {
  Judge judge = judge_of({rated(50), rated(50), rated(50)});
  repeat(judge, {flow({0, 1}, 50)});
  for (int turn = 0; turn < threshold::probes_to_pass; ++turn) {
    repeat(judge, {flow({turn % 2, 2}, 50)}, 2);
    repeat(judge, {flow({turn % 2, 2}, 10)}, 2);
  }
  const Ruling ruling = judge.rule();
  EXPECT_THAT(ruling.parts, ElementsAre(passed, passed, suspected));
  EXPECT_TRUE(ruling.suspects.at(0).unsteady);
}

}  // namespace
}  // namespace fabricprobe
