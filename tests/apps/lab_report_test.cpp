#include "support/shell.hpp"

namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

using LabReport = LabTest;

TEST_F(LabReport, TheSlowHostIsOnTheFirstScreenAndItsNameStaysTextInTheDrainCommand) {
  const std::string name = "n`>ran`$(>ran)'<b>";
  dir.write("name", name);
  dir.write("leaves", "host leaf\nn000 leaf0\nn001 leaf0\n" + name + " leaf0\nn003 leaf0\n");
  dir.write("rank", R"sh([ "$(hostname)" != n002 ] || export FABRICPROBE_HOST=$(<name)
    exec fabric-isolate --topology leaves --host-rate 0.00248 --out out)sh");
  const Outcome outcome = run("lab --leaves 1 --hosts 4 --rate 20 --slow n002=40 mpirun bash rank");
  ASSERT_EQ(outcome.status, 1) << outcome;
  dir.write("printed", outcome.out);
  EXPECT_THAT(run(R"sh(scontrol() { echo "$2"; }; eval "$(grep '^  scontrol' printed)"
    eval "echo $(grep '^  --exclude' printed)"; ls ran)sh")
                  .out,
              fmt::format("NodeName={0}\n--exclude={0}\n", name));

  const Outcome seen = run("first-screen \"$(fabricprobe report out)\"");
  if (seen.status == 3) GTEST_SKIP() << seen.err;
  EXPECT_THAT(seen.out, HasSubstr("\nSlow host: " + name + "\n")) << seen;
}

TEST_F(LabReport, ComparePassesTwoHealthyRunsAndFailsASlowedLink) {
  dir.write("runs", R"sh(sweep() { mpirun alltoall-sweep --order given --nodes 2 -b 256K -n 3 --out $1; }
    sweep first && sweep second && lab-fault slow leaf0:2 50 && sweep slowed)sh");
  const Outcome runs = run("lab --leaves 2 --hosts 1 --rate 5 bash runs");
  ASSERT_EQ(runs.status, 0) << runs;
  const Outcome healthy = run("fabricprobe compare first second");
  EXPECT_EQ(healthy.status, 0) << healthy << runs;
  const Outcome slowed = run("fabricprobe compare first slowed");
  EXPECT_EQ(slowed.status, 1) << slowed << runs;
  EXPECT_THAT(slowed.out, AllOf(StartsWith("Regression: 1 of 1 "), HasSubstr("2 nodes")));
}

}  // namespace
