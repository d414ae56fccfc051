#include <gmock/gmock.h>

#include "fabricprobe/inventory/devices.hpp"
#include "fabricprobe/inventory/inventory.hpp"
#include "fabricprobe/inventory/traffic_meter.hpp"
#include "support/files.hpp"
#include "support/gpu_server.hpp"
#include "support/json.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Inventory : public testing::Test {
 protected:
  GpuServer server;
};

HostInventory with_ranks(HostInventory host, const std::vector<std::string>& cpus) {
  for (const std::string& set : cpus)
    host.ranks.push_back(bind_rank(host, static_cast<int>(host.ranks.size()), parse_cpus(set)));
  return host;
}

std::vector<std::string> visible(const std::vector<int>& gpus) {
  std::vector<std::string> addresses;
  for (const int i : gpus) addresses.push_back(GpuServer::address(GpuServer::gpu(i)));
  return addresses;
}

/// The number of each rank's adapter.
std::string adapters_of(HostInventory host, const std::vector<int>& gpus = {}) {
  choose_gpus(host, visible(gpus));
  choose_adapters(host);
  std::string digits;
  for (const RankBinding& rank : host.ranks) digits += rank.adapter.empty() ? '-' : rank.adapter.back();
  return digits;
}

std::string gpus_of(HostInventory host, const std::vector<int>& gpus) {
  choose_gpus(host, visible(gpus));
  std::string digits;
  for (const RankBinding& rank : host.ranks) digits += host.find_gpu(rank.gpu)->name.back();
  return digits;
}

const std::vector<std::string> by_core{"0", "1", "2", "3", "4", "5", "6", "7"};
const std::vector<int> all_gpus{0, 1, 2, 3, 4, 5, 6, 7};

TEST_F(Inventory, SysfsGivesProcessorsAndDevices) {
  server.add_node(2, "");
  const HostInventory host = server.inventory();
  EXPECT_THAT(json_of(host).dump(),
              testing::StartsWith(
                  R"({"kind":"host","host":"n001","kernel":"6.1.0","cpu":"AMD EPYC 7742","sockets":2,)"
                  R"("cores":8,"threads":16,"numa_nodes":2,"memory_bytes":549755813888,)"));
  ASSERT_EQ(host.adapters.size(), 8);
  ASSERT_EQ(host.gpus.size(), 8);
  const Json adapter = json_of(host)["adapters"][7];
  EXPECT_EQ(adapter["name"], "mlx5_7");
  EXPECT_EQ(adapter["pci"], "0000:14:00.0");
  EXPECT_EQ(adapter["model"], "MT4123");
  EXPECT_EQ(adapter["firmware"], "20.39.1");
  EXPECT_EQ(adapter["numa"], 0);
  EXPECT_EQ(adapter["pcie_gts"], 16);
  EXPECT_EQ(adapter["pcie_max_width"], 16);
  EXPECT_EQ(
      adapter["ports"].dump(),
      R"([{"port":1,"state":"active","link_layer":"InfiniBand","rate_gbs":25.0,"guid":null,"link_downed":0}])");
  EXPECT_THAT(host.gpus[0].bridges,
              ElementsAre("pci0000:10", "0000:10:01.0", "0000:11:00.0", "0000:12:00.0"));
  EXPECT_EQ(host.gpus[0].model, "A100");
  EXPECT_EQ(host.gpus[0].pcie.now.name(), "2.5 GT/s x16");
  EXPECT_EQ(json_of(read_inventory({.sysfs = server.path() + "/sys/"})), json_of(host));
}

TEST_F(Inventory, RatesAreThoseAfterLineCoding) {
  for (const auto& [text, layer, gbs] : {std::tuple{"40 Gb/sec (4X QDR)", "InfiniBand", 4.0},
                                         {"40 Gb/sec (4X QDR)", "Ethernet", 5.0},
                                         {"40 Gb/sec (4X FDR10)", "InfiniBand", 5.0},
                                         {"10 Gb/sec (4X)", "InfiniBand", 1.0},
                                         {"2.5 Gb/sec (1X SDR)", "InfiniBand", 0.25},
                                         {"100 Gb/sec (2X HDR)", "InfiniBand", 12.5},
                                         {"1600 Gb/sec (4X GDR)", "InfiniBand", 200.0}}) {
    server.write(GpuServer::port(0) + "/rate", text);
    server.write(GpuServer::port(0) + "/link_layer", layer);
    EXPECT_EQ(server.inventory().adapters[0].ports[0].rate_gbs, gbs) << text;
  }
}

TEST_F(Inventory, WhatTheKernelDoesNotKnowIsNull) {
  server.write(GpuServer::adapter(0) + "/numa_node", "-1");
  server.write(GpuServer::adapter(0) + "/current_link_speed", "Unknown");
  server.write(GpuServer::adapter(0) + "/max_link_width", "255");
  server.add_adapter("rxe0", "", "Ethernet", "2.5 Gb/sec (1X SDR)");
  const Json adapters = json_of(server.inventory())["adapters"];
  for (const char* key : {"numa", "pcie_gts", "pcie_max_width"})
    EXPECT_TRUE(adapters[0][key].is_null()) << key;
  for (const char* key : {"pci", "numa", "model", "pcie_width"})
    EXPECT_TRUE(adapters[8][key].is_null()) << key;
}

TEST_F(Inventory, ASubfunctionHasItsCardsPlace) {
  const std::string folder = GpuServer::adapter(0) + "/mlx5_core.sf.2";
  server.write(folder + "/sfnum", "2");
  server.add_adapter("mlx5_8", folder, "Ethernet", "200 Gb/sec (4X HDR)");
  const Json adapters = json_of(server.inventory())["adapters"];
  for (const char* key : {"pci", "numa", "upstream"}) EXPECT_EQ(adapters[8][key], adapters[0][key]) << key;
}

TEST_F(Inventory, APortsBytesAreCountedInWordsAndOnlyIfTheyHoldOurOwn) {
  const std::string counter = GpuServer::port(2) + "/counters/port_rcv_data";
  server.write(counter, "1000");
  const TrafficMeter meter(server.inventory(), "mlx5_2:1", server.path());
  const TrafficMeter::Mark mark = meter.read(TrafficMeter::in);
  server.write(counter, "1250");
  EXPECT_EQ(meter.read_rdma(TrafficMeter::in).at("mlx5_2:1"), 5000);
  EXPECT_GT(meter.gbs_since(mark, /*own_bytes=*/1000), 0);
  EXPECT_FALSE(meter.gbs_since(mark, /*own_bytes=*/1001));
}

TEST_F(Inventory, RecordsReadBackTheSame) {
  HostInventory host = with_ranks(server.inventory(), {"0-3,8-11", ""});
  choose_gpus(host, visible(all_gpus));
  choose_adapters(host);
  const Json record = json_of(host);
  const auto read = [](const std::string& line) {
    return std::get<HostInventory>(parse_entry(line).value());
  };
  EXPECT_EQ(json_of(read(record.dump())), record);
  EXPECT_EQ(record["ranks"][0].dump(),
            R"({"rank":0,"cpus":"0-3,8-11","numa":0,"adapter":"mlx5_6","port":1,"gpu":"0000:13:00.0"})");
  const char* typed = R"({"kind":"host","host":"a","adapters":[{"ports":[{"state":" ACTIVE "}]}]})";
  EXPECT_TRUE(read(typed).adapters.at(0).ports.at(0).active());
  for (const char* damaged :
       {R"({"kind":"host","host":"a","cores":"many"})", R"({"kind":"host","host":"a","gpus":[1]})",
        R"({"kind":"host","host":"a","ranks":[{"cpus":"0-2000000000"}]})"})
    EXPECT_THAT(message_of([&] { read(damaged); }), HasSubstr("host 'a' is damaged"));
}

TEST_F(Inventory, HwlocXmlGivesTheSameLocality) {
  const std::string xml = server.write_xml();
  if (discover_processors().threads == 0) {
    EXPECT_THAT(message_of([&] { read_inventory({.hwloc_xml = xml}); }), HasSubstr("rebuild with hwloc"));
    GTEST_SKIP() << "this build has no hwloc";
  }
  const HostInventory host = read_inventory({.hwloc_xml = xml});
  const Json ours = json_of(host);
  const Json kernels = json_of(server.inventory());
  for (const char* key : {"host", "cpu", "sockets", "cores", "threads", "memory_bytes", "numa"})
    EXPECT_EQ(ours[key], kernels[key]) << key;
  for (const char* kind : {"adapters", "gpus"}) {
    for (int i = 0; i < GpuServer::devices; ++i) {
      for (const char* key : {"name", "pci", "numa", "bridges"})
        EXPECT_EQ(ours.at(kind).at(i).at(key), kernels[kind][i][key]);
    }
  }
  EXPECT_EQ(adapters_of(with_ranks(host, by_core), all_gpus), "67452301");

  server.write(GpuServer::adapter(0) + "/numa_node", "-1");
  EXPECT_EQ(json_of(read_inventory({server.path(), xml})), kernels);

  server.write("cut.xml", read_file(xml).substr(0, 900));
  EXPECT_THAT(message_of([&] { read_inventory({.hwloc_xml = server.path() + "/cut.xml"}); }),
              HasSubstr("is not the output of `lstopo --of xml`"));
}

TEST_F(Inventory, RanksSpreadOverTheAdaptersOfTheirSocket) {
  const HostInventory host = server.inventory();
  EXPECT_EQ(adapters_of(with_ranks(host, by_core)), "45670123");
  EXPECT_EQ(adapters_of(with_ranks(host, {"0", "1", "2", "3", "8", "9"})), "456745");
  EXPECT_EQ(adapters_of(with_ranks(host, {"0-15", "0-15", "", "4", "5", "6", "7", ""})), "45601237");
}

TEST_F(Inventory, TheGpuDecidesTheAdapter) {
  EXPECT_EQ(adapters_of(with_ranks(server.inventory(), by_core), all_gpus), "67452301");
  EXPECT_EQ(adapters_of(with_ranks(server.inventory(), {"0"}), {7}), "0");
}

TEST_F(Inventory, EachRankGetsAGpuOfItsOwnNearItsCpus) {
  const HostInventory host = server.inventory();
  EXPECT_EQ(gpus_of(with_ranks(host, {"0", "4", "1", "5"}), all_gpus), "0415");
  EXPECT_EQ(gpus_of(with_ranks(host, {"0", "1", "2", "3", "8", "9", "10", "4"}), all_gpus), "01235674");
  EXPECT_EQ(gpus_of(with_ranks(host, {"", "", ""}), {5, 2}), "525");
  EXPECT_EQ(gpus_of(with_ranks(host, by_core), {0, 4}), "00004444");
  EXPECT_EQ(gpus_of(with_ranks(host, {"0", "1", "2", "3"}), {0, 4}), "0044");
}

TEST_F(Inventory, UnknownLocalityStillSpreads) {
  HostInventory host = with_ranks(server.inventory(), by_core);
  for (HostAdapter& adapter : host.adapters) adapter.numa.reset();
  EXPECT_EQ(adapters_of(host), "01234567");

  HostInventory bare = with_ranks({}, {"0", "1"});
  choose_gpus(bare, {"00000000:1A:00.0", "00000000:1B:00.0"});
  EXPECT_EQ(bare.ranks[1].gpu, "00000000:1B:00.0");
  EXPECT_EQ(adapters_of(bare), "--");
  EXPECT_EQ(pci_address("00000000:1A:00.0"), "0000:1a:00.0");
  EXPECT_EQ(pci_address("pci0000:10"), "");
}

TEST_F(Inventory, TheBestKindOfPortWinsOverANearerOne) {
  server.add_adapter("rxe9", "", "Ethernet", "400 Gb/sec (4X NDR)");
  server.write(GpuServer::port(4) + "/link_layer", "Ethernet");
  server.write(GpuServer::port(5) + "/rate", "100 Gb/sec (4X EDR)");
  for (const int i : {1, 2, 3, 6, 7}) server.write(GpuServer::port(i) + "/state", "1: DOWN");
  for (const int best : {0, 5, 4, 9}) {
    EXPECT_EQ(adapters_of(with_ranks(server.inventory(), {"0"})), std::to_string(best));
    server.write(GpuServer::port(best) + "/state", "1: DOWN");
  }
}

}  // namespace
}  // namespace fabricprobe
