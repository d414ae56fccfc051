// Saved runs and logs that could tempt a command to say more, or less, than they show.
#include "support/findings.hpp"
#include "support/shell.hpp"

namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Verdicts : public ShellTest {
 protected:
  void SetUp() override { ASSERT_EQ(run(R"(cp "$DATA"/cases/verdicts/* .)").status, 0); }

  /// The result in the journal that `host` stores must be the one that it prints, and `explain` must agree.
  void expect_one_verdict_of_host(const std::string& arguments, const std::string& result, int status) {
    const Outcome checked = run("rm -rf out; fabricprobe host --json --out out " + arguments);
    EXPECT_EQ(checked.status, status) << checked;
    EXPECT_EQ(checked.records("summary").at(0)["result"], result);
    EXPECT_EQ(run("cat out/journal.jsonl").records("summary").at(0)["result"], result);
    EXPECT_EQ(run("fabricprobe explain out").status, status);
  }
};

TEST_F(Verdicts, TwoFasterHostsDoNotMakeTheOthersSlow) {
  const Outcome outcome = run("fabricprobe explain two-fast-hosts.log");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("n[000-001] are faster"), Not(HasSubstr("Drain"))));
}

TEST_F(Verdicts, LogsWithNoTopologyOnlySuspectAHost) {
  const Outcome outcome = run("fabricprobe explain lone-host.log");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("n004 is suspected"), Not(HasSubstr("Drain"))));
}

TEST_F(Verdicts, ASecondDeadRailIsANewFault) {
  const Outcome outcome = run("fabricprobe compare one-dead-rail.jsonl two-dead-rails.jsonl");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("new dead-fabric: no two adapters of mlx5_1:1"),
                                 Not(HasSubstr("may not be new"))));
  EXPECT_EQ(run("fabricprobe compare two-dead-rails.jsonl one-dead-rail.jsonl").status, 0);
}

TEST_F(Verdicts, HostAndItsJournalAndExplainAgree) {
  expect_one_verdict_of_host("lspci-excerpt.txt", "incomplete", 0);
  expect_one_verdict_of_host(R"(--sysfs "$DATA"/cases/hosts/flapping-sys)", "pass", 0);
  expect_one_verdict_of_host(R"(--sysfs "$DATA"/cases/hosts/flapping-sys --adapters 4)", "fail", 1);
}

TEST_F(Verdicts, MetricsCallNoHostHealthyThatTheRunDidNot) {
  const std::string lines = run("fabricprobe metrics slow-fabric.jsonl | grep ^fabricprobe_host_healthy").out;
  EXPECT_EQ(occurrences(lines, "} 0\n"), 6);
  EXPECT_EQ(occurrences(lines, "} 1\n"), 0);
}

TEST_F(Verdicts, ALinkDoesNotDeclineWithTheHostThatProbedIt) {
  const Outcome outcome = run("fabricprobe trend week.jsonl");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("Slow host: n005"), HasSubstr("leaf0:7"), Not(HasSubstr("leaf0:6"))));
  EXPECT_THAT(run("fabricprobe report week.jsonl -o week.html >/dev/null; cat week.html").out,
              AllOf(HasSubstr("n005"), Not(HasSubstr("Decline: leaf0:6"))));
}

TEST_F(Verdicts, TheMedianDoesNotHideSamplesThatStalled) {
  EXPECT_THAT(run("fabricprobe explain dip-in-sweep.jsonl").out,
              testing::StartsWith("# Faults: none. Warnings: stalls."));
  EXPECT_EQ(run("fabricprobe report --json dip-in-sweep.jsonl").records("report").at(0)["level"], "warning");
}

}  // namespace
