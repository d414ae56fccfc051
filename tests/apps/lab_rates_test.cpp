// A part passes only by showing its own rate, however few, slow or mixed the others are. With real packets.
#include "support/lab_script.hpp"

namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

class LabRates : public LabScriptTest {};

TEST_F(LabRates, OneOfThreeHostsAtATenthIsNamed) {
  in_lab("--leaves 1 --hosts 3", "slow 10 1; isolate");
  EXPECT_THAT(findings(), ElementsAre("slow-host n001 both"));
  EXPECT_THAT(summary()["healthy"], ElementsAre("n000", "n002"));
}

TEST_F(LabRates, OfTwoHostsThatAreSlowTogetherNeitherIsHealthyOrDrained) {
  in_lab("--leaves 1 --hosts 2", "slow 60 1; isolate");
  EXPECT_EQ(summary()["result"], "fail");
  EXPECT_THAT(summary()["healthy"], IsEmpty());
  EXPECT_THAT(summary()["drain"], IsEmpty());
}

TEST_F(LabRates, MostHostsMayBeSlowWithoutSettingTheStandard) {
  in_lab("--leaves 2", "slow 50 1 2 3 5 6 7; isolate");
  EXPECT_THAT(summary()["healthy"], ElementsAre("n000", "n004"));
  EXPECT_THAT(findings(),
              UnorderedElementsAre("slow-host n001 both", "slow-host n002 both", "slow-host n003 both",
                                   "slow-host n005 both", "slow-host n006 both", "slow-host n007 both"));
}

TEST_F(LabRates, FasterHostsDoNotMakeThoseFailThatGetTheStatedRate) {
  in_lab("--leaves 2 --rate 20",
         "slow 50 2 3 4 5 6 7; isolate --host-rate 0.00124 --link-rate 0.00124 --strict");
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_EQ(summary()["healthy"].size(), 8);
  EXPECT_EQ(outcome.status, 0);
}

TEST_F(LabRates, AnUplinkThatIsStillFasterThanAHostIsFilledBySeveral) {
  in_lab("--leaves 3 --uplinks 1 --rate 40 --slow leaf1:5=30",
         "slow 25 {0..11}; isolate --host-rate 0.00124 --link-rate 0.00496");
  EXPECT_THAT(findings(), ElementsAre(AllOf(HasSubstr("slow-link"), HasSubstr("leaf1:5"))));
  EXPECT_EQ(summary()["healthy"].size(), 12);
}

TEST_F(LabRates, AFaultThatEndsMidwayIsLaidOnNoOtherPart) {
  in_lab("--leaves 2", "slow 50 5; (sleep 7; lab-fault mend n005) & isolate");
  EXPECT_THAT(findings(), Each(testing::StartsWith("slow-host n005")));
  EXPECT_THAT(summary()["unchecked"].dump(), Not(HasSubstr("should not meet")));
  EXPECT_GE(summary()["healthy"].size(), 7);
}

TEST_F(LabRates, AHostThatTheTopologyLacksIsTestedWithTheOthers) {
  dir.write(
      "old.conf",
      "SwitchName=l0 Nodes=n[000-002]\nSwitchName=l1 Nodes=n[003-004]\nSwitchName=top Switches=l[0-1]\n");
  in_lab("--leaves 2 --hosts 3", "launch --topology old.conf --host-rate 0.00124");
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_EQ(summary()["healthy"].size(), 6);
  EXPECT_THAT(summary()["unchecked"].dump(), HasSubstr("the links that lead to n005"));
}

TEST_F(LabRates, AnOutputThatCannotBeWrittenLosesNoVerdict) {
  in_lab("--leaves 1 --hosts 3", R"sh(
    slow 50 1
    (until [ -e out/journal.jsonl ]; do sleep 0.1; done; mkdir out/healthy.hosts) &
    isolate --out out)sh");
  EXPECT_THAT(findings(), ElementsAre("slow-host n001 both"));
  EXPECT_EQ(summary()["result"], "fail");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_EQ(run("fabricprobe explain out").status, 1);
}

TEST_F(LabRates, AFaultStaysOpenUntilThatHostPassesWhateverTheClocksSay) {
  in_lab("--leaves 1", R"sh(
    isolate --out store/future >/dev/null
    sed -i -E '1s/"started":"[0-9]{4}/"started":"2136/' store/future/journal.jsonl
    slow 50 1; isolate --out store/found
    isolate --hosts n[000,002-003] --out store/without >/dev/null)sh");
  EXPECT_THAT(findings(), Contains("slow-host n001 both"));
  const Outcome trend = run("fabricprobe trend store");
  EXPECT_EQ(trend.status, 1) << trend;
  EXPECT_THAT(trend.out, HasSubstr("Slow host: n001"));
}

}  // namespace
