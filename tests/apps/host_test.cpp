#include <unistd.h>

#include "support/gpu_server.hpp"
#include "support/shell.hpp"

namespace {

using testing::HasSubstr;

class HostCommand : public ShellTest {
 protected:
  GpuServer server;
  std::string replay = "fabricprobe host --sysfs " + fabricprobe::shell_quote(server.path());
};

TEST_F(HostCommand, DescribesThisMachine) {
  const Outcome outcome = run("FABRICPROBE_HOST=here fabricprobe host --json");
  EXPECT_EQ(outcome.status, outcome.records("finding").empty() ? 0 : 1) << outcome;
  const auto host = outcome.records("host").at(0);
  EXPECT_EQ(host["host"], "here");
  EXPECT_GE(host["threads"], sysconf(_SC_NPROCESSORS_ONLN));
  EXPECT_GT(host["memory_bytes"], 0);
}

TEST_F(HostCommand, NamesTheOneDowngradedAdapter) {
  const Outcome healthy = run(replay);
  EXPECT_EQ(healthy.status, 0) << healthy;
  EXPECT_THAT(healthy.out, HasSubstr("8 RDMA adapters, 8 GPUs"));

  server.write(GpuServer::adapter(3) + "/current_link_width", "8");
  const Outcome faulty = run(replay);
  EXPECT_EQ(faulty.status, 1);
  EXPECT_THAT(faulty.out,
              HasSubstr("pcie-degraded: mlx5_3 (0000:34:00.0): the PCIe link runs at 16 GT/s x8"));
  EXPECT_THAT(faulty.out, HasSubstr("1 finding on 1 host."));
}

TEST_F(HostCommand, ComparesTheHostsOfAJournalOrOfJoinedOutput) {
  ASSERT_EQ(run(replay + R"( --json | head -1 >one
    (cat one; sed s/n001/n002/ one; sed 's/n001/n003/; s/6\.1\.0/5.4.0/' one) >hosts
    sed 's/^/login: /' hosts >pdsh.txt; mkdir results
    (echo '{"kind":"run","format":1}'; cat hosts
     for n in 1 4; do echo '{"kind":"counters","host":"n002","ports":{"mlx5_0:1":{"link_downed":'$n'}}}'; done
    ) >results/journal.jsonl)")
                .status,
            0);
  for (const std::string source : {"results", "pdsh.txt", "- <hosts"}) {
    const Outcome outcome = run("fabricprobe host " + source);
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("n[001-002]\n"));
    EXPECT_THAT(outcome.out, HasSubstr("kernel: 5.4.0, against 6.1.0 on 2 other hosts. Hosts: n003."));
    EXPECT_EQ(occurrences(outcome.out, "mlx5_0:1 of n002 link_downed +3"), source == "results" ? 1 : 0);
  }
}

TEST_F(HostCommand, RefusesWhatIsNoInventory) {
  expect_refusal("fabricprobe host --sysfs .", "is not a copy of /sys");
  expect_refusal("fabricprobe host absent", "cannot read absent");
  expect_refusal("echo hello >text; fabricprobe host text", "has no host records");
  expect_refusal(R"(echo '{"kind":"host","ho' >cut; fabricprobe host cut)", "not a whole record");
  expect_refusal(replay + " results", "not both");
}

}  // namespace
