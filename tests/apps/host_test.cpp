#include <unistd.h>

#include "support/bare_host.hpp"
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

TEST_F(HostCommand, CountsComputePortsAndNeitherStoragePortsNorVirtualFunctions) {
  BareHost grace;
  grace.make_grace({"Ethernet"}, {"InfiniBand", 200, "MT41692"});
  BareHost sriov;
  sriov.make_sriov();
  for (const auto& [host, ports] : {std::pair(&grace, 4), std::pair(&sriov, 8)}) {
    const std::string command =
        "fabricprobe host --host-rate 50 --sysfs " + fabricprobe::shell_quote(host->path());
    const Outcome healthy = run(fmt::format("{} --adapters {}", command, ports));
    EXPECT_EQ(healthy.status, 0) << healthy;
    EXPECT_THAT(healthy.out, HasSubstr("No findings"));
    EXPECT_EQ(occurrences(healthy.out, "8 RDMA adapters with 16 virtual functions"), host == &sriov ? 1 : 0);
    const Outcome lacking = run(fmt::format("{} --adapters {}", command, ports + 1));
    EXPECT_THAT(lacking.out, HasSubstr(fmt::format("{} ports are active", ports)));
  }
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
    EXPECT_EQ(outcome.status, source == "results" ? 1 : 0) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("n[001-002]\n"));
    EXPECT_THAT(outcome.out, HasSubstr("kernel: 5.4.0, against 6.1.0 on 2 other hosts. Hosts: n003."));
    EXPECT_EQ(occurrences(outcome.out, "mlx5_0:1 of n002 link_downed +3"), source == "results" ? 1 : 0);
  }
}

TEST_F(HostCommand, NamesThePortThatHasFlapped) {
  const Outcome outcome = run(R"(fabricprobe host --sysfs "$DATA/cases/hosts/flapping-sys")");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(
      outcome.out,
      HasSubstr("flapping-port: mlx5_1:1: the link has gone down 255 times or more, and its peers never."));
  EXPECT_THAT(outcome.out, HasSubstr("1 finding on 1 host."));
}

TEST_F(HostCommand, SaysThatAcsIsUncheckedWithoutRoot) {
  EXPECT_THAT(run(replay).out,
              HasSubstr("No findings on 1 host. Not checked: ACS on the GPUs' PCIe switches"));
  EXPECT_EQ(run(replay + " --json").records("summary").at(0)["result"], "incomplete");
  for (int i = 0; i < 2 * GpuServer::devices; ++i) server.set_acs(GpuServer::slot(i / 2, i % 2), 0);
  EXPECT_EQ(run(replay + " --json").records("summary").at(0)["result"], "pass");
}

TEST_F(HostCommand, ReadsAcsFromAnExcerptOfLspci) {
  const Outcome outcome = run(R"(fabricprobe host "$DATA/cases/hosts/lspci-acs.txt")");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out,
              testing::StartsWith("acs-redirect: ACS redirects peer-to-peer traffic at 0000:17:00.0."));
  EXPECT_THAT(outcome.out, HasSubstr("As root, `fabricprobe host` finds that by itself"));
}

TEST_F(HostCommand, AFileOfAnotherKindIsNamedWithWhatToRun) {
  run(R"(cp -r "$DATA"/cases/hosts/* "$DATA/nccl/ring.log" .)");
  for (const std::string command : {"host", "host --hwloc", "tuning show", "tuning write"}) {
    const std::string start = "fabricprobe " + command;
    if (command != "host --hwloc" || occurrences(run(start + " ring.log").err, "rebuild with hwloc") == 0) {
      expect_refusal(start + " ibstat-100g.txt", "looks like the output of ibstat");
      expect_refusal(start + " topo-m.txt", "looks like the output of `nvidia-smi topo -m`");
      expect_refusal(start + " topo-m.txt", "run `fabricprobe host` on that host instead");
      expect_refusal(start + " ring.log", "Give it to `fabricprobe explain`");
    }
  }
  expect_refusal("fabricprobe host flapping-sys", "give it to --sysfs");
}

using TuningCommand = ShellTest;

TEST_F(TuningCommand, RefusesWhatStopsUcc) {
  for (const std::string file : {"foreign-key", "repeated"}) {
    expect_refusal(R"(fabricprobe tuning show --nodes 8 "$DATA"/cases/tuning/)" + file + ".ucc",
                   "UCC refuses the file and does not start");
  }
}

TEST_F(TuningCommand, APrefixAppliesToItsOwnProgram) {
  const auto chosen = [&](const std::string& environment, const std::string& options) {
    return run(environment +
               R"( fabricprobe tuning show "$DATA/cases/tuning/prefixed.ucc" --nodes 8 --json )" + options)
        .records("choice")
        .at(0)["algorithm"];
  };
  EXPECT_EQ(chosen("", ""), "dbt");
  EXPECT_EQ(chosen("", "--prefix TORCH"), "knomial");
  // Only the same name in the environment takes a line's place.
  EXPECT_EQ(chosen("OMPI_UCC_TL_UCP_TUNE=allreduce:@ring", ""), "ring");
  EXPECT_EQ(chosen("UCC_TL_UCP_TUNE=allreduce:@ring", ""), "dbt");
}

TEST_F(HostCommand, RefusesWhatIsNoInventory) {
  expect_refusal("fabricprobe host --sysfs .", "is not a copy of /sys");
  expect_refusal("fabricprobe host absent", "cannot read absent");
  expect_refusal("echo hello >text; fabricprobe host text", "has no host records");
  expect_refusal(R"(echo '{"kind":"host","ho' >cut; fabricprobe host cut)", "not a whole record");
  expect_refusal(replay + " results", "not both");
}

}  // namespace
