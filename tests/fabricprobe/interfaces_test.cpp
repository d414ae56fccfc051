// How adapters find their cables in a topology from LLDP, which names network interfaces.
#include "fabricprobe/topology/interfaces.hpp"

#include <gmock/gmock.h>

#include "fabricprobe/explain/adapters.hpp"
#include "fabricprobe/import/import.hpp"
#include "fabricprobe/job/allocation.hpp"
#include "support/files.hpp"
#include "support/scratch_dir.hpp"

namespace fabricprobe {
namespace {

class Interfaces : public testing::Test {
 protected:
  /// The leaf of each of n01's logged devices, and whether that is a guess.
  std::string leaves_in_log() {
    const Network network = network_of(dir.write("lldp.txt", lldp));
    const Fabric& fabric = network.fabric();
    const HostId host = fabric.resolve({"n01"}).at(0);
    const Runs runs = nccl::import_logs({dir.write("nccl.log", log)}, {}, ignore);
    const explain::DeviceCables cables =
        explain::cables_of(runs.at(0).last<nccl::Wiring>()->hosts.at(0), fabric, host);
    std::string leaves;
    for (const std::vector<int>& places : cables.places)
      leaves += fabric[fabric[fabric[host].endpoints.at(places.at(0))].leaf].name.back();
    return leaves + (cables.guessed ? " guessed" : "");
  }

  std::string leaf_in_launch(const AdapterPort& port) {
    JobRequest request;
    request.network.topology = dir.write("lldp.txt", lldp);
    const Allocation allocation(request, nullptr, ignore);
    const Fabric& fabric = allocation.network()->fabric();
    const EndpointId endpoint = allocation.endpoint_of("n02", "mlx5_0", port);
    return endpoint.valid() ? fabric[fabric[endpoint].leaf].name : "nowhere";
  }

  ScratchDir dir;
  std::string lldp = read_source(data("cases/hardware/lldp-four-rails.txt")).text;
  std::string log = read_source(data("cases/hardware/nccl-2.30-plain.log")).text;
};

TEST_F(Interfaces, PredictableNamesHoldAPciAddress) {
  EXPECT_EQ(pci_address_in("enp24s0np0"), "0000:18:00.0");
  EXPECT_EQ(pci_address_in("enP18p3s0f1np1"), "0012:03:00.1");
  EXPECT_EQ(pci_address_in("rocep220s0f1"), "0000:dc:00.1");
  for (const char* name : {"ens1f0np0", "eno1", "eth0", "mlx5_0", "enp", ""})
    EXPECT_EQ(pci_address_in(name), "");
}

TEST_F(Interfaces, ALaunchPlacesAPortByItsInterfaceOrElseItsAddress) {
  EXPECT_EQ(leaf_in_launch({.pci = "0000:18:00.0", .interfaces = {"enp104s0np0"}}), "leaf2");
  EXPECT_EQ(leaf_in_launch({.pci = "0000:40:00.0", .interfaces = {"net1"}}), "leaf1");
  EXPECT_EQ(leaf_in_launch({.pci = "0000:41:00.0"}), "nowhere");
}

TEST_F(Interfaces, ABondIsPlacedOnlyIfItsCablesGoToOneLeaf) {
  const AdapterPort bond{.interfaces = {"bond0", "enp24s0np0", "enp64s0np0"}};
  EXPECT_EQ(leaf_in_launch(bond), "nowhere");
  lldp = replaced(lldp, "leaf1", "leaf0");
  EXPECT_EQ(leaf_in_launch(bond), "leaf0");
}

TEST_F(Interfaces, ALogWithoutAddressesIsMatchedInPciOrderAsAGuess) {
  EXPECT_EQ(leaves_in_log(), "0123 guessed");
  lldp = replaced(lldp, R"([{"enp24)", R"([{"eno1": {"chassis": {"management9": {}}}}, {"enp24)");
  EXPECT_EQ(leaves_in_log(), "0123 guessed");
  lldp = replaced(lldp, "enp24s0", "enP1p24s0");
  EXPECT_EQ(leaves_in_log(), "1230 guessed");
}

TEST_F(Interfaces, AddressesInALogAreNoGuess) {
  const std::string origin = "n01:1000:2000 [0] NCCL INFO NET/IB";
  std::string lines;
  for (int adapter = 0; const char* bus : {"90", "68", "40", "18"}) {
    lines += fmt::format(
        "{0}: [{1}] mlx5_{1}:uverbs{1}:1/RoCE provider=Mlx5 speed=400000 context=0x1 "
        "pciPath=/sys/devices/pci0000:00/0000:00:01.0/0000:{2}:00.0 ar=0\n",
        origin, adapter++, bus);
  }
  const std::string plain = log;
  log.insert(log.find(origin), lines);
  EXPECT_EQ(leaves_in_log(), "3210");

  log = replaced(replaced(plain, "mlx5_0", "rocep64s0"), "mlx5_1", "rocep24s0");
  log = replaced(replaced(log, "mlx5_2", "rocep104s0"), "mlx5_3", "rocep144s0");
  EXPECT_EQ(leaves_in_log(), "1023");
}

}  // namespace
}  // namespace fabricprobe
