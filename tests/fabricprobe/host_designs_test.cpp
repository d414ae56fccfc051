// Hosts that are built otherwise than a server with PCIe switches: Grace, virtual machines and SR-IOV.
#include <gmock/gmock.h>

#include "fabricprobe/inventory/devices.hpp"
#include "fabricprobe/inventory/pcie_path.hpp"
#include "fabricprobe/inventory/review.hpp"
#include "fabricprobe/journal/journal.hpp"
#include "support/bare_host.hpp"
#include "support/gpu_server.hpp"
#include "support/json.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double gen4_x16_gbs = 31.5;
constexpr double gen5_x16_gbs = 63.0;
constexpr double gen6_x16_gbs = 121.0;

class HostDesign : public testing::Test {
 protected:
  /// The numbers of their adapters.
  [[nodiscard]] std::string rails() const {
    const HostInventory host = files.inventory();
    std::string numbers;
    for (const Rail& rail : best_rails(host))
      numbers += (numbers.empty() ? "" : " ") + rail.adapter->name.substr(5);
    return numbers;
  }

  [[nodiscard]] std::vector<std::string> faults() const {
    std::vector<std::string> evidence;
    for (const Finding& finding : inventory_findings({files.inventory()}))
      evidence.push_back(finding.evidence);
    return evidence;
  }

  [[nodiscard]] double path_gbs(bool to_gpu) const {
    const HostInventory host = files.inventory();
    return pcie_path_gbs(host, host.adapters.at(0), to_gpu ? &host.gpus.at(0) : nullptr);
  }

  /// As Azure's: no bridges, four GPUs and four adapters in each NUMA node, and a slower Ethernet adapter.
  void make_virtual_machine() {
    for (int i = 0; i < 8; ++i) {
      files.add_gpu(BareHost::root_bus(1 + i), i / 4);
      files.add_adapter(i, BareHost::root_bus(0x101 + i), i / 4, {});
    }
    files.add_adapter(8, BareHost::root_bus(0x7870), 0, {"Ethernet", 100, "MT4122"});
  }

  BareHost files;
};

/// For each rail, the number of its GPU in the host, or a dash.
std::string gpus_of_rails(const HostInventory& host,
                          const std::vector<int>& shown = {0, 1, 2, 3, 4, 5, 6, 7}) {
  std::vector<std::string> visible;
  for (const int gpu : shown) visible.push_back("0000" + host.gpus.at(gpu).pcie.pci);  // As CUDA spells it.
  std::string numbers;
  for (const Rail& rail : best_rails(host)) {
    const std::optional<int> place = gpu_beside(host, *rail.adapter, visible);
    numbers += place ? std::to_string(shown.at(*place)) : "-";
  }
  return numbers;
}

TEST_F(HostDesign, TheLinkAboveASwitchLimitsOnlyHostMemory) {
  const std::string upstream = files.add_pci(files.add_root_port(0, 0), 0, 64);
  files.write(upstream + "/current_link_speed", "32.0 GT/s PCIe");
  files.add_adapter(0, files.add_pci(upstream, 0, 64), 0, {.gbits = 800, .gts = 64});
  const std::string gpu = files.add_gpu(files.add_pci(upstream, 0, 64, "01.0"), 0, 64, "01.0");
  EXPECT_NEAR(path_gbs(false), gen5_x16_gbs, 0.1);
  EXPECT_NEAR(path_gbs(true), gen6_x16_gbs, 0.1);
  EXPECT_THAT(faults(), IsEmpty());

  files.write(upstream + "/current_link_width", "8");
  for (const char* speed : {"/current_link_speed", "/max_link_speed"})
    files.write(gpu + speed, "2.5 GT/s PCIe");
  EXPECT_NEAR(path_gbs(false), gen5_x16_gbs, 0.1);
  EXPECT_NEAR(path_gbs(true), gen6_x16_gbs, 0.1);
  EXPECT_THAT(faults(), ElementsAre(HasSubstr("runs at 32 GT/s x8")));
}

TEST_F(HostDesign, AGpusOwnLinkCountsExceptOnGrace) {
  const std::string adapter = files.add_adapter(0, files.add_root_port(0, 0), 0, {.gbits = 800, .gts = 64});
  files.write(adapter + "/current_link_speed", "32.0 GT/s PCIe");
  const std::string gpu = files.add_gpu(files.add_root_port(8, 0), 0, 16);
  EXPECT_NEAR(path_gbs(true), gen4_x16_gbs, 0.1);
  files.write(gpu + "/product_name", "NVIDIA GB200");
  EXPECT_NEAR(path_gbs(true), gen5_x16_gbs, 0.1);
}

TEST_F(HostDesign, AHypervisorsSwitchSetsNoLimit) {
  files.write("proc/cpuinfo", "flags : fpu hypervisor");
  files.add_adapter(0, files.add_pci(files.add_pci(files.add_root_port(0, 0), 0, 5), 0, 5), 0, {});
  EXPECT_NEAR(path_gbs(false), gen5_x16_gbs, 0.1);
}

TEST_F(HostDesign, VirtualFunctionsAreNoRailsAndMayBeIdle) {
  files.make_sriov();
  EXPECT_EQ(rails(), "0 1 2 3 4 5 6 7");
  EXPECT_THAT(faults(), IsEmpty());

  const HostInventory busy = files.inventory();
  files.hide(23);
  files.take_down(9);
  HostInventory idle = files.inventory();
  idle.host = "n002";
  EXPECT_THAT(inventory_findings({busy, idle}), IsEmpty());

  files.take_down(2);
  EXPECT_EQ(rails(), "0 1 3 4 5 6 7");
  EXPECT_THAT(faults(), ElementsAre("mlx5_2:1: the port is down and its peers are active"));
}

TEST_F(HostDesign, InAPodOneVirtualFunctionStandsForEachCable) {
  files.make_sriov();
  for (const int number : {0, 1, 2, 3, 4, 5, 6, 7, 18, 19, 20, 21, 22, 23}) files.hide(number);
  files.write(BareHost::port(8) + "/state", "4: ACTIVE");
  EXPECT_EQ(rails(), "8 11 13 15 17");
  EXPECT_THAT(faults(), IsEmpty());
  EXPECT_NEAR(path_gbs(false), gen5_x16_gbs, 0.1);
  files.take_down(13);
  EXPECT_THAT(faults(), ElementsAre(HasSubstr("the port is down")));
}

TEST_F(HostDesign, ABondStandsForTheVirtualFunctionsOfBothPorts) {
  HostInventory host{.adapters = {{{.name = "mlx5_bond_0", .pcie = {.pci = "0000:01:00.0"}}},
                                  {{.name = "mlx5_2", .pcie = {.pci = "0000:01:01.2"}}}}};
  host.adapters[1].physfn = "0000:01:00.1";
  for (HostAdapter& adapter : host.adapters) adapter.ports = {{.state = "active"}};
  ASSERT_EQ(best_rails(host).size(), 1);
  EXPECT_EQ(best_rails(host)[0].adapter->name, "mlx5_bond_0");
}

TEST_F(HostDesign, TheDeviceThatManagesPlanesIsNoRail) {
  for (const int number : {0, 1}) files.add_adapter(number, files.add_root_port(0, 0), 0, {});
  for (const std::string port : {"/ports/1", "/ports/2"})
    files.write(BareHost::verbs(1) + port + "/gids/0", "fe80:0000:0000:0000:0002:c903:00a1:2b31");
  files.write(BareHost::verbs(1) + "/ports/2/link_layer", "InfiniBand");
  EXPECT_EQ(rails(), "0");
}

TEST_F(HostDesign, RoceForTheGpusWinsOverInfinibandForStorage) {
  files.make_grace({"Ethernet"}, {"InfiniBand", 200, "MT41692"});
  EXPECT_EQ(rails(), "0 1 2 3");
  EXPECT_THAT(faults(), IsEmpty());

  files.take_down(1);
  files.write(BareHost::port(2) + "/rate", "200 Gb/sec");
  EXPECT_EQ(rails(), "0 3");
  EXPECT_THAT(faults(), ElementsAre(HasSubstr("mlx5_1:1: the port is down"),
                                    HasSubstr("mlx5_2:1: the port runs at 25")));
}

TEST_F(HostDesign, StorageCardsMayBeAsFastAsTheRails) {
  files.make_grace({}, {.model = "MT41692"});
  EXPECT_EQ(rails(), "0 1 2 3");
  files.take_down(0);
  EXPECT_EQ(rails(), "1 2 3");
}

TEST_F(HostDesign, StorageCardsMayBeOfTheRailsMake) {
  files.make_grace({}, {.gbits = 200});
  EXPECT_EQ(rails(), "0 1 2 3");
  EXPECT_THAT(faults(), IsEmpty());
  files.take_down(0);
  EXPECT_THAT(faults(), testing::Contains(HasSubstr("mlx5_0:1: the port is down")));
}

TEST_F(HostDesign, ACardOfAnotherMakeMayReplaceARail) {
  make_virtual_machine();
  files.write(BareHost::verbs(5) + "/board_id", "spare");
  EXPECT_EQ(rails(), "0 1 2 3 4 5 6 7");
}

TEST_F(HostDesign, WithoutBridgesRailsAndGpusPairInPciOrder) {
  make_virtual_machine();
  EXPECT_EQ(gpus_of_rails(files.inventory()), "01234567");
  EXPECT_EQ(gpus_of_rails(files.inventory(), {6, 1}), "-1----6-");
  files.take_down(1);
  EXPECT_EQ(gpus_of_rails(files.inventory()), "0234567");
}

TEST_F(HostDesign, FewerRailsSpreadOverTheGpusThatAreVisible) {
  make_virtual_machine();
  for (const int number : {1, 3, 5, 7}) files.hide(number);
  EXPECT_EQ(gpus_of_rails(files.inventory()), "0246");
  EXPECT_EQ(gpus_of_rails(files.inventory(), {1, 3}), "13--");
}

TEST_F(HostDesign, MoreRailsShareTheGpusOfTheirSocketEvenly) {
  make_virtual_machine();
  HostInventory host = files.inventory();
  host.gpus = {host.gpus[0], host.gpus[1], host.gpus[4], host.gpus[5]};
  EXPECT_EQ(gpus_of_rails(host, {0, 1, 2, 3}), "01012323");
}

TEST_F(HostDesign, BridgesDecideThePairsWhereTheyShow) {
  EXPECT_EQ(gpus_of_rails(GpuServer().inventory()), "76543210");
}

TEST_F(HostDesign, APortKnowsItsInterfacesAlsoInABondAndAfterARecord) {
  files.make_sriov();
  files.write("sys/bus/pci/devices/0000:01:00.0/net/rail0/dev_port", "0");
  files.write(BareHost::port(1) + "/gid_attrs/ndevs/0", "bond0");
  files.write("sys/class/net/bond0/bonding/slaves", "eth2 eth3");
  const auto host = std::get<HostInventory>(parse_entry(json_of(files.inventory()).dump()).value());
  EXPECT_THAT(host.adapters.at(0).ports.at(0).interfaces, ElementsAre("rail0"));
  EXPECT_THAT(host.adapters.at(1).ports.at(0).interfaces, ElementsAre("bond0", "eth2", "eth3"));
  const HostAdapter& virtual_function = host.adapters.at(9);
  EXPECT_EQ(virtual_function.physfn, "0000:01:00.0");
  EXPECT_EQ(virtual_function.ports.at(0).pci, "0000:01:00.0");
  EXPECT_THAT(virtual_function.ports.at(0).interfaces, ElementsAre("rail0"));
}

}  // namespace
}  // namespace fabricprobe
