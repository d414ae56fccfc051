// Real verbs. This runs only inside the guest, on the adapters that `fabric` describes.
#include "support/shell.hpp"

namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

class SoftRoce : public ShellTest {
 protected:
  /// A launch of one rank on each of some hosts. `before` is run in each rank's shell.
  static std::string launch(int hosts, const std::string& command, const std::string& before = "true") {
    return fmt::format(R"sh(timeout 300 mpirun-hosts {} 1 sh -c '{}
      export FABRICPROBE_SYSFS=/run/hosts/$FABRICPROBE_HOST ADAPTER=rxe0_$OMPI_COMM_WORLD_RANK; exec "$@"' - {})sh",
                       hosts, before, command);
  }

  /// The command that makes a host's cable on one rail drop everything.
  static std::string cut(const std::string& cable) {
    return fmt::format("for end in nic port; do tc qdisc add dev ${{end}}{} root netem loss 100%; done\n",
                       cable);
  }

  void TearDown() override {
    run("tc qdisc | awk '/netem/ { print $5 }' | xargs -I% tc qdisc delete dev % root");
  }

  static long bytes_sent(const std::string& nic) {
    return std::stol(read_file("/sys/class/net/" + nic + "/statistics/tx_bytes"));
  }
};

class SoftRoceRanks : public SoftRoce, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(, SoftRoceRanks, testing::Values(2, 4), testing::PrintToStringParamName());

TEST_P(SoftRoceRanks, KeepTheTransportContract) {
  const Outcome outcome = run(launch(GetParam(), "coll_verbs_tests"));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(occurrences(outcome.out, "[  PASSED  ]"), GetParam()) << outcome;
}

TEST_P(SoftRoceRanks, SweepBothCollectivesOverTheChosenAdapters) {
  for (const std::string tool : {"alltoall-sweep", "allreduce-sweep"}) {
    const long before = bytes_sent("nic1_1");
    const Outcome outcome = run(launch(
        GetParam(), fmt::format("{} --transport verbs --device rxe1_0,rxe1_1,rxe1_2,rxe1_3 --json --nodes {} "
                                "--order given,shuffled -b 64 -e 256K -f 64 -n 2",
                                tool, GetParam())));
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.records("point").size(), 6) << outcome;
    for (const auto& point : outcome.records("point")) {
      EXPECT_EQ(point["transport"], "verbs");
      EXPECT_EQ(point["wrong"], 0);
    }
    EXPECT_GT(bytes_sent("nic1_1") - before, 512 * 1024);
  }
}

TEST_F(SoftRoce, ALinkThatDropsEverythingEndsTheRunAndItsHostIsNamed) {
  const Outcome outcome =
      run(cut("0_2") + launch(4, "alltoall-sweep --transport verbs --json --timeout 10 --nodes 4 -b 64K"));
  EXPECT_EQ(outcome.status, 3) << outcome;
  const auto finding = outcome.records("finding").at(0);
  EXPECT_THAT(finding["hosts"].get<std::vector<std::string>>(), Contains("n002")) << outcome;
  EXPECT_THAT(finding["evidence"].get<std::string>(), HasSubstr("rxe0_2:1"));
}

TEST_F(SoftRoce, ALinkThatFailsDuringASweepIsNamedWithTheAdaptersReason) {
  const Outcome outcome = run(
      launch(4,
             "alltoall-sweep --transport verbs --json --timeout 10 --nodes 4 --order given -b 64K -e 128K "
             "-i 64 --out out") +
      " &\nuntil grep -qs visit out/journal.jsonl || ! kill -0 $!; do sleep 0.5; done\n" + cut("0_2") +
      "wait $!");
  EXPECT_EQ(outcome.status, 3) << outcome;
  const auto finding = outcome.records("finding").at(0);
  EXPECT_THAT(finding["hosts"].get<std::vector<std::string>>(), Contains("n002")) << outcome;
  EXPECT_THAT(finding["evidence"].get<std::string>(), HasSubstr("retry counter exceeded"));
}

TEST_F(SoftRoce, AHangIsTracedAlongTheRailThatFailed) {
  const Outcome outcome =
      run(cut("1_2") + launch(4,
                              "alltoall-sweep --transport verbs --json --timeout 10 --nodes 4 -b 64K "
                              "--device rxe1_0,rxe1_1,rxe1_2,rxe1_3"));
  EXPECT_EQ(outcome.status, 3) << outcome;
  const auto finding = outcome.records("finding").at(0);
  EXPECT_EQ(finding["hosts"].dump(), R"(["n002"])") << outcome;
  EXPECT_EQ(finding["adapter"], "rxe1_2");
}

TEST_F(SoftRoce, FabricIsolateTestsBothRailsAtOnce) {
  const Outcome outcome = run(launch(3, "fabric-isolate --json") + R"sh( &
    while kill -0 $!; do
      read -r a </sys/class/net/nic0_2/statistics/tx_bytes; read -r b </sys/class/net/nic1_2/statistics/tx_bytes
      echo $a $b >>sent; sleep 0.1
    done; wait $!)sh");
  EXPECT_LE(outcome.status, 1) << outcome;  // An emulator's speed is too unsteady to promise no finding.
  const auto rails = outcome.records("summary").at(0)["rails"];
  ASSERT_EQ(rails.size(), 2);
  EXPECT_EQ(rails[0]["name"], "rxe0_0:1");
  EXPECT_EQ(rails[1]["name"], "rxe1_0:1");
  // Rails that took turns would share one interval at the most.
  const Outcome together = run(
      "awk 'NR > 1 && $1 - a > 20000 && $2 - b > 20000 { ++n } { a = $1; b = $2 } END { print n + 0 }' sent");
  EXPECT_GE(std::stoi(together.out), 5);
}

TEST_F(SoftRoce, ALossyCableIsNotTakenForADeadOne) {
  const Outcome outcome = run("tc qdisc add dev port0_1 root netem loss 5%\n" +
                              launch(3, "fabric-isolate --json --device rxe0_0,rxe0_1,rxe0_2"));
  const auto finding = outcome.records("finding").at(0);
  EXPECT_EQ(finding["hosts"].dump(), R"(["n001"])") << outcome;
  EXPECT_EQ(finding["metric"], "loss") << outcome;
}

TEST_F(SoftRoce, ALowMemlockLimitComesWithAdvice) {
  const Outcome outcome = run(launch(
      2, "setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock allreduce-sweep --transport verbs -b 4M",
      "ulimit -l 1024"));
  EXPECT_EQ(outcome.status, 2) << outcome;
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("memlock limit on n000 is 1 MiB"), HasSubstr("ulimit -l unlimited")));
}

TEST_F(SoftRoce, FixedPathsAndTheDefaultPartitionCarryTheSameData) {
  const Outcome outcome = run(launch(
      2, "allreduce-sweep --transport verbs --paths fixed --pkey 0x7fff --order given -b 256K -n 1 --json"));
  EXPECT_EQ(outcome.records("point").at(0)["wrong"], 0) << outcome;
}

TEST_F(SoftRoce, SeveralConnectionsAreOpenedAndCarryTheSameData) {
  const auto queue_pairs = [&](int connections) {
    const Outcome outcome = run(
        launch(2, fmt::format(
                      "allreduce-sweep --transport verbs --connections {} --order given -b 256K -n 3 --json",
                      connections)) +
        " &\nwhile kill -0 $!; do rdma resource show qp | grep -c ' RC ' >>counts; sleep 0.2; done");
    EXPECT_EQ(outcome.records("point").at(0)["wrong"], 0) << outcome;
    return std::stoi(run("sort -n counts | tail -n 1").out);
  };
  const int single = queue_pairs(1);
  EXPECT_GT(single, 0);
  EXPECT_EQ(queue_pairs(3), 3 * single);
}

TEST_F(SoftRoce, AnAbsentGidOrPartitionIsRefused) {
  expect_refusal(launch(2, "allreduce-sweep --transport verbs --pkey 0x8001"),
                 "is no member of the partition 0x8001");
  expect_refusal(launch(2, "allreduce-sweep --transport verbs --gid-index 200"), "has no GID at index 200");
}

}  // namespace
