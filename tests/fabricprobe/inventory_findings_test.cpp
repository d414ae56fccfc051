#include <gmock/gmock.h>

#include "fabricprobe/inventory/counters.hpp"
#include "fabricprobe/inventory/devices.hpp"
#include "fabricprobe/inventory/review.hpp"
#include "support/gpu_server.hpp"
#include "support/json.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> lines(const std::vector<HostInventory>& hosts) {
  std::vector<std::string> found;
  for (const Finding& finding : inventory_findings(hosts))
    found.push_back(
        fmt::format("{} {}: {}", finding.cause->name, fmt::join(finding.hosts, ","), finding.evidence));
  return found;
}

class HostFindings : public testing::Test {
 protected:
  [[nodiscard]] std::vector<HostInventory> cluster(int size) const {
    std::vector<HostInventory> hosts(
        size, std::get<HostInventory>(parse_entry(json_of(server.inventory()).dump()).value()));
    for (int i = 0; i < size; ++i) hosts[i].host = fmt::format("n{}", i);
    return hosts;
  }

  GpuServer server;
};

TEST_F(HostFindings, AnIdleHealthyServerHasNone) {
  EXPECT_THAT(lines(cluster(1)), IsEmpty());
  EXPECT_THAT(lines(cluster(3)), IsEmpty());
}

TEST_F(HostFindings, ADowngradedLinkIsNamed) {
  server.write(GpuServer::adapter(3) + "/current_link_speed", "8.0 GT/s PCIe");
  server.write(GpuServer::gpu(1) + "/current_link_width", "8");
  EXPECT_THAT(
      lines(cluster(2)),
      ElementsAre(
          "pcie-degraded n0,n1: mlx5_3 (0000:34:00.0): the PCIe link runs at 8 GT/s x16 and is "
          "capable of 16 GT/s x16",
          "pcie-degraded n0,n1: gpu1 (0000:15:00.0): the PCIe link runs at x8 and is capable of x16"));
}

TEST_F(HostFindings, ASwitchsLinkIsReportedOnce) {
  server.write(GpuServer::pcie_switch(0) + "/current_link_speed", "8 GT/s");
  EXPECT_THAT(lines(cluster(1)),
              ElementsAre("pcie-degraded n0: switch 0000:11:00.0 (above mlx5_6, mlx5_7, gpu0, gpu1): "
                          "the PCIe link runs at 8 GT/s x16 and is capable of 16 GT/s x16"));
}

TEST_F(HostFindings, AGpusOwnSwitchMayIdle) {
  const std::string own = GpuServer::root_port(4) + "/0000:51:00.0";
  server.add_pci(GpuServer::root_port(4), 1);
  server.add_pci(own, 1, "0x1002");
  server.add_pci(own + "/0000:52:00.0", 1, "0x1002");
  server.add_pci(own + "/0000:52:00.0/0000:53:00.0", 1, "0x1002", "0x120000");
  server.write(own + "/current_link_speed", "2.5 GT/s PCIe");
  EXPECT_THAT(lines(cluster(1)), IsEmpty());
  server.write(own + "/current_link_width", "4");
  EXPECT_THAT(lines(cluster(1)), ElementsAre("pcie-degraded n0: switch 0000:51:00.0 (above gpu8): the PCIe "
                                             "link runs at x4 and is capable of x16"));
}

TEST_F(HostFindings, ANarrowSlotIsAFaultOnlyIfPeersHaveWiderOnes) {
  std::vector<HostInventory> hosts = cluster(3);
  server.write(GpuServer::slot(7, 1) + "/max_link_width", "8");
  server.write(GpuServer::adapter(0) + "/current_link_width", "8");
  EXPECT_THAT(lines(cluster(2)), IsEmpty());
  hosts[0] = cluster(1)[0];
  EXPECT_THAT(lines(hosts),
              ElementsAre("host-differs n0: PCIe slots of MT4123: 16 GT/s x16 and 16 GT/s x8, against "
                          "16 GT/s x16 on 2 other hosts"));
}

TEST_F(HostFindings, AGpusSlotIsComparedThoughItsSpeedIsNot) {
  std::vector<HostInventory> hosts = cluster(3);
  hosts[1].gpus[0].pcie.card.gts = 2.5;
  for (HostDevice& gpu : hosts[2].gpus) gpu.pcie.slot.gts = 8;
  EXPECT_THAT(
      lines(hosts),
      ElementsAre("host-differs n2: PCIe slots of A100: 8 GT/s x16, against 16 GT/s x16 on 2 other hosts"));
}

TEST_F(HostFindings, PortsAreJudgedByTheirSiblingsOnOneHost) {
  server.write(GpuServer::port(1) + "/state", "1: DOWN");
  server.write(GpuServer::port(2) + "/rate", "100 Gb/sec (2X HDR)");
  EXPECT_THAT(lines(cluster(1)),
              ElementsAre("port-down n0: mlx5_1:1: the port is down and its peers are active",
                          "slow-port n0: mlx5_2:1: the port runs at 12.5 GB/s and its peers at 25"));
  EXPECT_THAT(lines(cluster(4)), IsEmpty()) << "what every host has is the design";
}

TEST_F(HostFindings, PortsAreJudgedByTheSamePortOfOtherHosts) {
  std::vector<HostInventory> hosts = cluster(4);
  for (HostInventory& host : hosts) host.adapters[0].ports.push_back({2, "down", "InfiniBand"});
  EXPECT_THAT(lines({hosts[0]}), IsEmpty());
  hosts[1].adapters[2].ports[0].state = "down";
  hosts[2].adapters[5].ports[0].state = "down";
  hosts[3].adapters[0].ports[0].state = "init";
  EXPECT_THAT(
      lines(hosts),
      ElementsAre(
          "port-down n3: mlx5_0:1: the link is up, but no subnet manager has taken it past init",
          "port-down n1,n2: mlx5_2:1 of n1, mlx5_5:1 of n2: the port is down and its peers are active"));
}

TEST_F(HostFindings, AThousandHostsGiveFewLines) {
  std::vector<HostInventory> hosts = cluster(1000);
  for (std::size_t i = 0; i < hosts.size(); ++i) hosts[i].memory_bytes += (i % 7) << 20U;
  hosts[5].cpu.clear();
  hosts[7].kernel = hosts[20].kernel = "5.15.0";
  hosts[30].memory_bytes -= std::uint64_t{16} << 30U;
  hosts[40].gpus.pop_back();
  hosts[40].adapters[3].firmware = "20.31.1";
  EXPECT_THAT(
      lines(hosts),
      ElementsAre("host-differs n30: memory: 496 GiB, against 512 GiB on 999 other hosts",
                  "host-differs n40: GPUs: 7 A100, against 8 A100 on 999 other hosts; firmware of MT4123: "
                  "20.31.1 and 20.39.1, against 20.39.1 on 999 other hosts",
                  "host-differs n7,n20: kernel: 5.15.0, against 6.1.0 on 998 other hosts"));
}

TEST_F(HostFindings, ARankIsFarOnlyIfItNeedNotBe) {
  HostInventory host = cluster(1)[0];
  host.adapters.resize(1);
  host.ranks = {bind_rank(host, 0, {0, 1})};
  choose_adapters(host);
  EXPECT_THAT(lines({host}),
              ElementsAre("far-device n0: rank 0 (CPUs 0-1) with mlx5_0 (NUMA node 1): the rank is "
                          "bound to another socket than its adapter"));
  host.ranks.push_back(bind_rank(host, 1, {4}));
  choose_adapters(host);
  EXPECT_THAT(lines({host}), IsEmpty()) << "both sockets share the only adapter";

  host.ranks = {bind_rank(host, 0, parse_cpus("0-15"))};
  choose_adapters(host);
  EXPECT_THAT(lines({host}), IsEmpty()) << "the rank is not bound";

  host.ranks = {bind_rank(host, 0, {4})};
  host.ranks[0].gpu = "00000000:13:00.0";
  EXPECT_THAT(lines({host}), ElementsAre(testing::EndsWith("another socket than its GPU")));
  host.numa[1].socket = 0;
  EXPECT_THAT(lines({host}), IsEmpty()) << "the two nodes are halves of one socket";
}

TEST_F(HostFindings, CountersThatRoseAreSortedByMeaning) {
  const auto snapshot = [&](const std::vector<std::pair<const char*, int>>& values, int pcie_errors) {
    for (const auto& [file, value] : values) server.write(GpuServer::port(2) + file, std::to_string(value));
    server.write(GpuServer::gpu(1) + "/aer_dev_correctable",
                 fmt::format("RxErr 1\nTOTAL_ERR_COR {}", pcie_errors));
    return read_counters(server.inventory(), server.path());
  };
  const CounterSnapshot before = snapshot({{"/counters/symbol_error", 65000},
                                           {"/counters/port_rcv_errors", 900},
                                           {"/counters/port_xmit_discards", 4},
                                           {"/counters/link_downed", 255},
                                           {"/counters/port_xmit_data", 1},
                                           {"/counters/port_xmit_wait", 1},
                                           {"/hw_counters/packet_seq_err", 0}},
                                          1);
  const CounterSnapshot after = snapshot({{"/counters/symbol_error", 65535},
                                          {"/counters/port_rcv_errors", 30},
                                          {"/counters/port_xmit_data", 99},
                                          {"/counters/port_xmit_wait", 51},
                                          {"/hw_counters/packet_seq_err", 2}},
                                         8);
  const Json opening = json_of(Opening());
  const CounterChanges changes = counter_changes_of(runs_of({opening, json_of(before), json_of(after)}));
  EXPECT_EQ(describe_rises(changes.errors),
            "mlx5_2:1 of n001 symbol_error +535 or more, mlx5_2:1 of n001 port_rcv_errors +30 or more, "
            "gpu1 of n001 aer_dev_correctable +7, mlx5_2:1 of n001 packet_seq_err +2");
  EXPECT_EQ(describe_rises(changes.congestion), "mlx5_2:1 of n001 port_xmit_wait +50");
  EXPECT_EQ(describe_rises(changes.saturated), "mlx5_2:1 of n001 link_downed");
  EXPECT_EQ(compare_counters({before}, {after}).errors.size(), 4);
  EXPECT_THAT(counter_changes_of(runs_of({opening, json_of(before), opening, json_of(after)})).errors,
              IsEmpty());
}

TEST(HostCounters, ErrorsJoinTheFindingOfTheirHostOrGetTheirOwn) {
  std::vector<Finding> findings{{.cause = "slow-host", .hosts = {"a"}, .evidence = "half the rate"}};
  attach_errors(findings, {{"a", "mlx5_0:1", "symbol_error", 12}, {"b", "mlx5_1:1", "link_downed", 1}});
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(findings[0].evidence,
            "half the rate; errors rose during the run: mlx5_0:1 of a symbol_error +12");
  EXPECT_EQ(json_of(findings[0])["counters"].dump(), R"({"a/mlx5_0:1":{"symbol_error":12}})");
  EXPECT_EQ(findings[1].cause->name, "port-errors");
  EXPECT_THAT(findings[1].hosts, ElementsAre("b"));

  std::vector<CounterRise> everywhere;
  for (int i = 0; i < 100; ++i)
    everywhere.push_back({fmt::format("n{}", i), "mlx5_0:1", "packet_seq_err", 1});
  attach_errors(findings, everywhere);
  ASSERT_EQ(findings.size(), 3);
  EXPECT_EQ(findings[2].hosts.size(), 100);
}

}  // namespace
}  // namespace fabricprobe
