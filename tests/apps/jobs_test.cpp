// collective-sweep: every collective, jobs and neighbours, on this machine and in the lab.
#include "support/shell.hpp"

namespace {

using testing::HasSubstr;
using Jobs = ShellTest;
using LabJobs = LabTest;

TEST_F(Jobs, EveryAlgorithmOfTheOtherCollectivesValidates) {
  for (const auto& [collective, algorithms] : {std::pair{"allgather", "ring,topo-ring:2,rail-ring,recursive"},
                                               {"reduce_scatter", "ring,topo-ring:2,rail-ring,recursive"},
                                               {"sendrecv", "direct"}}) {
    for (const char* place : {"", "--in-place"}) {
      const Outcome outcome =
          run(fmt::format("mpirun-hosts 3 2 collective-sweep --collective {} --algo auto,mpi,{} {} "
                          "--topology fattree:leaves=2,hosts=2 "
                          "--host-rate 0.01 --nodes 1,3 --order shuffled -b 100000 -n 1 --json",
                          collective, algorithms, place));
      ASSERT_GE(outcome.records("point").size(), 6) << outcome;
      for (const Json& point : outcome.records("point")) {
        EXPECT_EQ(point["wrong"], 0) << point;
        const double ranks = point["ranks"];
        EXPECT_NEAR(point["busbw"].get<double>() / point["algbw"].get<double>(),
                    point["collective"] == "sendrecv" ? 1 : (ranks - 1) / ranks, 1e-9);
      }
    }
  }
}

TEST_F(Jobs, EachDimensionIsMeasuredAndTheFolderServesEveryCommand) {
  const std::string sweep =
      "mpirun-hosts 4 2 collective-sweep --job tp=2,ep=2:4K,pp=2 -b 64K --algo ring,mpi --topology "
      "fattree:leaves=2,hosts=2 --order best -n 1 --json --out out";
  const Outcome outcome = run(sweep);
  ASSERT_EQ(outcome.records("point").size(), 4) << outcome;
  for (const Json& point : outcome.records("point")) {
    EXPECT_EQ(point["wrong"], 0);
    EXPECT_EQ(point["groups"], 4);
    EXPECT_EQ(point["bytes"], point["dimension"] == "ep" ? 4096 : 65536);
  }
  EXPECT_EQ(run(sweep + " --resume").records("point"), outcome.records("point"));
  EXPECT_EQ(run("fabricprobe explain out && fabricprobe report out && fabricprobe compare out out").status,
            0);
}

TEST_F(LabJobs, TheBestOrderRelievesTheUplinksAsPredicted) {
  const Outcome outcome =
      run("lab --leaves 2 --hosts 4 --uplinks 1 --rate 20 sh -c 'mpirun collective-sweep --topology "
          "$LAB_TOPOLOGY --job pp=2:0,dp=4:512K --order given,best -n 1 --skip-links --json'");
  const auto points = outcome.records("point");
  ASSERT_EQ(points.size(), 2) << outcome;
  EXPECT_NEAR(points[1]["predicted_gbs"].get<double>() / points[0]["predicted_gbs"].get<double>(), 2, 0.1);
  EXPECT_GT(points[1]["node_gbs"], points[0]["node_gbs"]);
}

TEST_F(LabJobs, ANeighbourOnTheSameUplinkIsMeasuredAndAccusesNothing) {
  const Outcome outcome =
      run("lab --leaves 2 --hosts 3 --uplinks 1 --rate 20 sh -c 'mpirun collective-sweep --collective "
          "allgather --topology $LAB_TOPOLOGY "
          "--beside n001,n004,n005 --neighbour incast --hosts n000,n003 --order given -b 512K -n 1 "
          "--skip-links --json --out out'");
  EXPECT_EQ(outcome.status, 0);
  const auto points = outcome.records("point");
  ASSERT_EQ(points.size(), 4) << outcome;
  EXPECT_EQ(points[1]["beside"], "incast on n[001,004-005]");
  EXPECT_GT(points[1]["tail_us"], points[1]["alone_tail_us"]);
  EXPECT_GT(points[3]["slowdown"], 1);
  EXPECT_THAT(run("fabricprobe explain out").out, HasSubstr("times as long as alone"));
}

}  // namespace
