// --job, --without and --beside in the offline commands, and the audit of a lost switch.
#include "support/shell.hpp"

namespace {

using testing::HasSubstr;
using WhatIf = ShellTest;

const std::string rail256 =
    R"( --topology "$DATA/rail256/ibnetdiscover.txt" --routes "$DATA/rail256/dump_fts.txt" )";

/// Writes `gone`, the dump without a switch.
std::string remove_switch(const std::string& fabric, const std::string& name) {
  return fmt::format(
      R"(awk -v RS= -v ORS='\n\n' '!/\nSwitch[^\n]*"{0}"/' "$DATA/{1}/ibnetdiscover.txt" | grep -v '"{0}"' >gone; )",
      name, fabric);
}

TEST_F(WhatIf, AJobIsPredictedByDimension) {
  const Outcome outcome =
      run("fabricprobe predict --job tp=8,dp=4:1G,pp=4:64M --order given --json --out out" + rail256);
  const auto points = outcome.records("point");
  ASSERT_EQ(points.size(), 3) << outcome;
  EXPECT_TRUE(points[0]["predicted_gbs"].is_null());
  EXPECT_EQ(points[1]["dimension"], "dp");
  EXPECT_EQ(points[1]["groups"], 32);
  EXPECT_EQ(points[1]["nodes"], 16);
  EXPECT_NEAR(points[1]["predicted_gbs"], 200, 0.1);
  EXPECT_EQ(points[2]["collective"], "sendrecv");
  EXPECT_DOUBLE_EQ(outcome.records("step").at(0)["predicted_us"],
                   points[1]["predicted_us"].get<double>() + points[2]["predicted_us"].get<double>());
  EXPECT_EQ(run("test -s out/dp-allreduce-nodes.png && test -s out/pp-sendrecv-nodes.png").status, 0);
}

TEST_F(WhatIf, CollisionsAreToldByDimension) {
  const Outcome outcome = run("fabricprobe collisions --topology fattree:uplinks=1 --job dp=4,pp=4 --json");
  EXPECT_EQ(outcome.records("dimension").at(0)["collisions"], 0);
  EXPECT_EQ(outcome.records("dimension").at(1)["collisions"], 8);
  EXPECT_EQ(outcome.records("collision").at(0)["dimension"], "pp");
}

TEST_F(WhatIf, OrderWritesTheNodeRanksOfTorchrun) {
  const Outcome outcome =
      run("fabricprobe order --job tp=8,dp=2 --hosts gpu07,gpu03 --order given --format torchrun" + rail256 +
          "| tee hosts");
  EXPECT_EQ(outcome.out, "gpu07 node_rank=0\ngpu03 node_rank=1\n");
  dir.write("launch", outcome.err.substr(outcome.err.find("torchrun --nnodes")));
  EXPECT_EQ(run("torchrun() { echo $*; }; hostname() { echo gpu03; }; cp hosts FILE; . ./launch").out,
            "--nnodes 2 --nproc-per-node 8 --master-addr gpu07 --node-rank 1 PROGRAM\n");
  EXPECT_EQ(run("fabricprobe order --hostfile hosts --order given").out, "gpu07\ngpu03\n");
}

TEST_F(WhatIf, WhatCannotBeIsRefusedWithItsCause) {
  expect_refusal("fabricprobe order --job tp=16,dp=2 --ppn 8" + rail256, "must stay inside a node");
  expect_refusal("fabricprobe order --job tp=8,dp=64 --ppn 8" + rail256, "needs 64 hosts");
  expect_refusal("fabricprobe predict --job tp=8,dp=4 --nodes 6 --ppn 8" + rail256, "cannot run on 48");
  expect_refusal("fabricprobe predict --without s09" + rail256,
                 "no switch, cabled port, host or adapter 's09'");
  expect_refusal("fabricprobe predict --hosts 'gpu[01-04]' --beside 'gpu[04-05]'" + rail256, "gpu04 is both");
  expect_refusal("fabricprobe predict --neighbour incast" + rail256, "needs its hosts");
}

TEST_F(WhatIf, ALostSpineIsShownAgainstToday) {
  const Outcome outcome =
      run("fabricprobe predict --topology fattree:rate=10 --routing even-split --nodes 16 --order given "
          "--without 'spine[0,2]' --pacing lockstep --json");
  const Json point = outcome.records("point").at(0);
  EXPECT_NEAR(point["today_gbs"], 10, 1e-3);
  // Of the 15 rounds, nine send four flows out of a leaf and two send three, over two uplinks.
  EXPECT_NEAR(point["predicted_gbs"], 10 * 15 / ((9 * 2) + (2 * 1.5) + 4), 1e-3);
}

TEST_F(WhatIf, OrderPlacesAroundWhatIsolateFound) {
  EXPECT_THAT(
      run(R"(fabricprobe order --topology fattree:leaves=2,hosts=3 --without "$DATA/journal-1/isolate.jsonl" | sort | xargs)")
          .out,
      "n000 n001 n002 n003 n005\n");
  const Outcome outcome = run(
      R"(fabricprobe order --topology fattree:leaves=2,hosts=4 --hosts n000,n001,n002,n004,n005,n006 --nodes 4 --without "$DATA/journal-1/slow-link.jsonl" --json)");
  EXPECT_THAT(outcome.err, HasSubstr("leaf1:6 at"));
  EXPECT_THAT(outcome.records("placement").at(0)["hosts"].dump(),
              testing::Not(testing::ContainsRegex("n00[15]")));
}

TEST_F(WhatIf, ANeighboursLinksAreNamed) {
  const std::string options =
      " --topology fattree:uplinks=1,rate=10 --hosts n000,n004 --beside n001,n005 --order given --json";
  const Json point = run("fabricprobe predict" + options).records("point").at(0);
  EXPECT_NEAR(point["predicted_gbs"], 5, 0.01);
  EXPECT_THAT(point["shared_links"].dump(), HasSubstr("leaf0:5"));
  EXPECT_EQ(run("fabricprobe collisions" + options).records("shared-link").size(), 4);
}

TEST_F(WhatIf, AuditNoticesAWholeMissingSpine) {
  for (const auto& [fabric, spine] : {std::pair{"rail256", "s01"},
                                      {"rail256", "s02"},
                                      {"rail256", "s04"},
                                      {"qdr180", "s06"},
                                      {"small16", "s03"}}) {
    const Outcome alone = run(remove_switch(fabric, spine) + "fabricprobe audit --topology gone --json");
    ASSERT_EQ(alone.records("finding").size(), 1) << fabric << spine << alone;
    EXPECT_EQ(alone.records("finding")[0]["cause"], "missing-switch");

    const Outcome against = run(fmt::format(
        R"(fabricprobe audit --topology gone --against "$DATA/{}/ibnetdiscover.txt" --json)", fabric));
    ASSERT_EQ(against.records("change").size(), 1) << against;
    ASSERT_EQ(against.records("finding").size(), 1) << against;
    EXPECT_EQ(against.records("change")[0]["change"], "switch-removed");
    EXPECT_EQ(against.records("finding")[0]["switches"][0], spine);
  }
  EXPECT_EQ(run(R"(fabricprobe audit --topology "$DATA/small16/ibnetdiscover.txt" --against gone --json)")
                .records("change")
                .at(0)["change"],
            "switch-added");
  EXPECT_EQ(run("fabricprobe audit" + rail256).status, 0);
}

}  // namespace
