// Live discovery, against ibsim's fabric as the real OpenSM routes it.
#include "support/shell.hpp"

namespace {

using Live = ShellTest;

TEST_F(Live, DiscoveryEqualsTheDumps) {
  if (run("command -v ibsim").status != 0) GTEST_SKIP() << "ibsim is not installed";
  dir.write("compare", R"sh(set -e
    ibsim-run ibnetdiscover >cables
    ibsim-run dump_fts >tables
    ibsim-run fabricprobe audit --topology live --against cables --against-routes tables --json || [ $? = 1 ]
    ibsim-run fabricprobe topo --topology live --json
    ibsim-run fabricprobe route --topology live c001 c007 --json)sh");
  const Outcome outcome = run(R"(with-ibsim "$DATA/small16-degraded/fabric.net" bash compare)");
  if (fabricprobe::contains(outcome.err, "no live discovery")) GTEST_SKIP() << outcome.err;
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.records("change"), testing::IsEmpty());
  EXPECT_EQ(outcome.records("finding").size(), 3);
  EXPECT_EQ(outcome.records("fabric").at(0)["cables"], 32);
  EXPECT_EQ(outcome.records("route").at(0)["links"].dump(), R"(["e01:7","s03:2","e02:3"])");
  EXPECT_EQ(outcome.records("route").at(0)["routing"], "tables from the live subnet");
}

}  // namespace
