// What is accused, and what passes, with real packets and default options.
#include "support/findings.hpp"
#include "support/shell.hpp"

namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

class LabVerdict : public LabTest {
 protected:
  static constexpr const char* dumps = "--topology ibnetdiscover.txt --routes dump_fts.txt";
  /// The dumps say QDR.
  static constexpr const char* dumps_and_rate =
      "--topology ibnetdiscover.txt --routes dump_fts.txt --host-rate 0.00124";

  /// Returns the faults that were found.
  std::vector<std::string> launch(const std::string& lab, const std::string& tool,
                                  const std::string& options) {
    outcome =
        run(fmt::format("lab {} sh -c 'lab-dumps && timeout 200 mpirun {} --json {}'", lab, tool, options));
    summary = outcome.records("summary").at(0);
    return accused(outcome.records("finding"));
  }

  std::vector<std::string> isolate(const std::string& lab, const std::string& options = dumps_and_rate) {
    return launch(lab, "fabric-isolate", options);
  }

  void TearDown() override {
    if (HasFailure()) std::cout << outcome;
  }

  Outcome outcome;
  Json summary;
};

TEST_F(LabVerdict, AHealthyFabricPassesTheStrictGate) {
  EXPECT_THAT(isolate("", std::string(dumps_and_rate) + " --strict --threshold 90"), IsEmpty());
  EXPECT_EQ(summary["result"], "pass");
  EXPECT_EQ(outcome.status, 0);
}

TEST_F(LabVerdict, AThinTreeKnownFromSlurmIsAccusedOfNothingAndIsIncomplete) {
  EXPECT_THAT(isolate("--uplinks 2", "--topology topology.conf"), IsEmpty());
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(isolate("--uplinks 1", "--topology topology.conf --strict"), IsEmpty());
  EXPECT_EQ(summary["result"], "incomplete");
  EXPECT_EQ(summary["healthy"].size(), 16);
  EXPECT_EQ(outcome.status, 1);
}

TEST_F(LabVerdict, ASweepMeasuresTheUplinksThatSlurmDoesNotListAndNamesNoPort) {
  EXPECT_THAT(launch("--uplinks 2", "alltoall-sweep",
                     "--topology topology.conf --nodes 16 -b 1M -n 1 --order switch-sorted"),
              IsEmpty());
  EXPECT_EQ(outcome.records("rates").at(0)["calibration"]["uplinks"], 2);
  EXPECT_EQ(outcome.records("point").at(0)["verdict"], "collision");
  const std::string predicted = run("fabricprobe collisions --topology topology.conf --order shuffled").out;
  EXPECT_THAT(outcome.out + predicted, Not(testing::ContainsRegex("leaf[0-9]:[5-9]")));
}

TEST_F(LabVerdict, AHostAloneBehindASlowUplinkIsNotDrained) {
  EXPECT_THAT(
      isolate("--uplinks 1 --slow leaf1:5=50", std::string(dumps_and_rate) + " --hosts n[000-004,008-015]"),
      ElementsAre(AllOf(HasSubstr("inconclusive"), HasSubstr("leaf1:5"))));
  EXPECT_THAT(summary["drain"], IsEmpty());
}

TEST_F(LabVerdict, ALeafOfSlowHostsGetsNoCableAccused) {
  EXPECT_THAT(isolate("--slow n004=50 --slow n005=50 --slow n006=50 --slow n007=50"),
              ElementsAre("slow-switch leaf1 n004 n005 n006 n007?"));
}

TEST_F(LabVerdict, AnUplinkThatIsDeadFromTheStartCostsNoHost) {
  EXPECT_THAT(isolate("--cut leaf1:6"), ElementsAre(HasSubstr("dead-link leaf1:6 spine1:2")));
  EXPECT_EQ(summary["healthy"].size(), 16);
  EXPECT_GT(summary["broken_pairs"], 0);
}

TEST_F(LabVerdict, ALeafThatIsCutOffIsNotBlamedOnItsHosts) {
  EXPECT_THAT(isolate("--uplinks 2 --cut leaf1:5 --cut leaf1:6"),
              UnorderedElementsAre(HasSubstr("dead-link leaf1:5"), HasSubstr("dead-link leaf1:6")));
  EXPECT_THAT(summary["drain"], IsEmpty());
  EXPECT_EQ(summary["exclude"], "n[004-007]");
}

TEST_F(LabVerdict, TrafficFarBelowTheCablesRateFails) {
  EXPECT_THAT(isolate("--leaves 2 --hosts 2", dumps), ElementsAre("slow-fabric"));
  EXPECT_THAT(summary["healthy"], IsEmpty());
  EXPECT_THAT(launch("--leaves 2 --hosts 2", "alltoall-sweep",
                     std::string(dumps) + " --nodes 4 -b 64K -n 1 --order given"),
              ElementsAre("slow-fabric"));
  EXPECT_EQ(outcome.status, 1);
}

TEST_F(LabVerdict, ACableThatLosesPacketsIsNamed) {
  EXPECT_THAT(isolate("--lose leaf1:6=5"), ElementsAre(HasSubstr("slow-link leaf1:6 spine1:2")));
  EXPECT_EQ(outcome.records("finding").at(0)["metric"], "loss");
}

TEST_F(LabVerdict, ACableThatIsSlowEveryOtherSecondIsNamed) {
  EXPECT_THAT(isolate("--flap leaf1:6=30"),
              ElementsAre(AllOf(HasSubstr("slow-link"), testing::ContainsRegex("leaf1:6|spine1:2"))));
  EXPECT_EQ(outcome.records("finding").at(0)["unsteady"], true);
}

TEST_F(LabVerdict, SlowPairsWithNoTopologyAreInconclusiveAndCostNoHost) {
  EXPECT_THAT(isolate("--slow leaf1:6=50 --slow leaf2:7=50", ""), ElementsAre("inconclusive?"));
  EXPECT_EQ(summary["result"], "fail");
  EXPECT_EQ(summary["healthy"].size(), 16);
}

TEST_F(LabVerdict, ASweepNamesTheSlowLinkItself) {
  EXPECT_THAT(launch("--slow leaf1:6=50", "alltoall-sweep",
                     "--topology $LAB_TOPOLOGY --nodes 16 -b 1M -n 1 --order given --out out"),
              ElementsAre(HasSubstr("slow-link leaf1:6 spine1:2")));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(run("fabricprobe report out --json").records("report").at(0)["verdict"].get<std::string>(),
              HasSubstr("leaf1:6"));
}

TEST_F(LabVerdict, TheDefaultAlltoallIsAsPredicted) {
  EXPECT_THAT(launch("", "alltoall-sweep", "--topology $LAB_TOPOLOGY --nodes 16 -b 1M -n 2 --out out"),
              IsEmpty());
  std::vector<std::string> verdicts;
  for (const Json& point : outcome.records("point")) verdicts.push_back(point["verdict"]);
  EXPECT_THAT(verdicts, ElementsAre("fine", "fine", "collision", "collision"));
  EXPECT_EQ(summary["result"], "pass");
  const Json report = run("fabricprobe report out --json").records("report").at(0);
  EXPECT_EQ(report["level"], "fine");
  EXPECT_THAT(report["verdict"].get<std::string>(),
              HasSubstr("the fabric is healthy, and host order is worth"));
}

TEST_F(LabVerdict, DeadHostsAreAllNamedAndTheRestAreTestedEvenWithoutRankZero) {
  EXPECT_THAT(
      isolate("--cut n000 --cut n009 --slow n014=50", std::string(dumps_and_rate) + " --healthy healthy"),
      UnorderedElementsAre("dead-host n000 both", "dead-host n009 both", "slow-host n014 both"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(summary["drain"].size(), 3);
  EXPECT_EQ(run("wc -l <healthy").out, "13\n");
}

}  // namespace
