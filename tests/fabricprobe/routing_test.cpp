#include <gmock/gmock.h>

#include "fabricprobe/audit/checks.hpp"
#include "fabricprobe/order/orders.hpp"
#include "support/routes.hpp"
#include "support/scratch_dir.hpp"

namespace fabricprobe {
namespace {

using testing::HasSubstr;

class Tables : public testing::Test {
 protected:
  Network with_tables(const std::string& text) {
    return network_of(data("small16/ibnetdiscover.txt"), dir_.write("tables", text));
  }

  /// The tables with one switch's port towards one host replaced.
  static std::string rerouted(std::string text, const std::string& at, const std::string& host,
                              const std::string& port) {
    const std::size_t line = text.rfind('\n', text.find("'" + host, text.find("(" + at + "):"))) + 1;
    return text.replace(line + 7, 3, port);
  }

  const std::string healthy = read_file(data("small16/dump_fts.txt"));

 private:
  ScratchDir dir_;
};

TEST_F(Tables, EveryFormatGivesTheTracedPaths) {
  for (const char* file :
       {"dump_fts.txt", "dump_fts-n.txt", "dump_lfts.txt", "opensm-lfts.dump", "opensm.fdbs"}) {
    expect_traced_paths(network_of(data("small16/ibnetdiscover.txt"), data("small16/") + file),
                        data("small16/paths.tsv"));
  }
}

TEST_F(Tables, ALoopIsNamed) {
  const Network network = with_tables(rerouted(healthy, "s03", "c007", "001"));
  EXPECT_THAT(message_of<FaultError>([&] { route_between(network, "c001", "c007"); }),
              testing::AllOf(HasSubstr("routing loop"), HasSubstr("e01:7"), HasSubstr("s03:1")));
  const auto findings = audit_routes(network);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].cause->name, "broken-route");
  EXPECT_EQ(findings[0].hosts, std::vector<std::string>{"c007"});
}

TEST_F(Tables, AnOverloadedUplinkIsAFinding) {
  std::string text = healthy;
  for (const char* host : {"c006", "c007", "c010"}) text = rerouted(text, "e01", host, "005");
  const auto findings = audit_routes(with_tables(text));
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].cause->name, "route-imbalance");
  EXPECT_EQ(findings[0].links.at(0), "e01:5");
}

TEST_F(Tables, ThoseOfAnotherFabricAreRefused) {
  EXPECT_THAT(message_of([] { network_of(data("small16/ibnetdiscover.txt"), data("qdr180/dump_fts.txt")); }),
              HasSubstr("another fabric"));
  EXPECT_THAT(message_of([] { network_of(data("qdr180/ibnetdiscover.txt"), data("small16/dump_fts.txt")); }),
              HasSubstr("another fabric"));
  EXPECT_THAT(message_of([] { network_of("fattree:", data("small16/dump_fts.txt")); }), HasSubstr("GUIDs"));
}

TEST_F(Tables, ACutInsideATableIsRefused) {
  for (const std::size_t length : {healthy.find("0x0007", 3000), healthy.find("0x0007", 3000) + 5}) {
    EXPECT_THAT(message_of([&] { with_tables(healthy.substr(0, length)); }), HasSubstr("truncated"));
  }
}

TEST_F(Tables, AMissingTableIsReportedAndItsRoutesAssumed) {
  const Network network = network_of(data("small16/ibnetdiscover.txt"), data("small16/ibroute.txt"));
  EXPECT_THAT(network.routing().label(), HasSubstr("assumed"));
  EXPECT_THAT(message_of([&] { route_between(network, "c001", "c007"); }), HasSubstr("missing or empty"));
}

TEST(Origins, RatesPortsAdaptersAndRoutesKnowWhereTheyCameFrom) {
  const auto origins = [](const Network& network) {
    Route route;
    return std::vector{network.host_gbs().origin, network.fabric().port(LinkId(0)).origin,
                       network.fabric().adapters(HostId(0)).origin,
                       network.routing().trace(EndpointId(0), EndpointId(15), route)};
  };
  using enum Origin;
  EXPECT_THAT(origins(network_of(data("small16/ibnetdiscover.txt"), data("small16/dump_fts.txt"))),
              testing::Each(read));
  EXPECT_THAT(origins(network_of("fattree:rate=10")), testing::ElementsAre(stated, stated, stated, assumed));
  Network slurm = network_of(data("slurm16/topology.conf"));
  EXPECT_THAT(origins(slurm), testing::Each(assumed));
  slurm.calibrate({.gbs = 3}, {});
  EXPECT_EQ(slurm.host_gbs().origin, measured);
  EXPECT_EQ(slurm.link_gbs().origin, assumed);
}

TEST(AssumedRouting, ModuloIsWhatOpenSmsFatTreeEngineDoes) {
  const Network network = network_of(data("small16/ibnetdiscover.txt"));
  EXPECT_THAT(network.routing().label(), HasSubstr("assumed"));
  expect_traced_paths(network, data("small16/paths.tsv"));
  EXPECT_EQ(route_between(network_of("fattree:leaves=4,hosts=4,uplinks=2"), "n000", "n015"),
            "leaf0:6,spine1:4,leaf3:4");
}

TEST(AssumedRouting, AnEvenSplitConservesTraffic) {
  const Network network = load_network(
      {.topology = "fattree:leaves=4,hosts=2,pods=2", .routing = RoutingModel::even_split}, ignore);
  const Fabric& fabric = network.fabric();
  std::map<std::pair<int, int>, double> between_levels;
  for (const Hop& hop :
       look_up_route(network, find_endpoint(fabric, "n000"), find_endpoint(fabric, "n007"))) {
    between_levels[{fabric[fabric[hop.link].from].level, fabric[fabric[hop.link].to].level}] += hop.share;
  }
  EXPECT_EQ(between_levels.size(), 5);
  for (const auto& [levels, share] : between_levels) EXPECT_DOUBLE_EQ(share, 1);
}

TEST(Lookup, AnUnknownHostOrAdapterIsNamed) {
  const Network network = network_of(data("small16/ibnetdiscover.txt"));
  EXPECT_THAT(message_of([&] { route_between(network, "c001", "c999"); }), HasSubstr("unknown host: c999"));
  EXPECT_THAT(message_of([&] { route_between(network, "c001/mlx5_9", "c002"); }), HasSubstr("only HCA-1"));
  EXPECT_EQ(route_between(network, "C001.cluster.example", "c002"), "e01:2");
}

}  // namespace
}  // namespace fabricprobe
