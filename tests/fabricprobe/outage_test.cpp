#include <gmock/gmock.h>

#include "fabricprobe/order/orders.hpp"
#include "fabricprobe/topology/load.hpp"
#include "support/files.hpp"
#include "support/routes.hpp"

namespace fabricprobe {
namespace {

Network dumped(const std::string& name) {
  return load_network({.topology = data(name + "/ibnetdiscover.txt"), .routes = data(name + "/dump_fts.txt")},
                      [](const std::string& /*remark*/) {});
}

TEST(Outage, RoutesWithoutACableAreThoseThatOpenSmMakes) {
  for (const auto& [name, cable] :
       {std::pair<std::string, std::string>{"qdr180", "e03:19"}, {"small16", "e02:6"}}) {
    Network modelled = dumped(name);
    modelled.impair({{cable, 0}});
    const Network real = dumped(name + "-down");
    int differing = 0;
    for (const std::string& from : all_hosts(real.fabric())) {
      for (const std::string& to : all_hosts(real.fabric()))
        differing += route_between(modelled, from, to) == route_between(real, from, to) ? 0 : 1;
    }
    EXPECT_EQ(differing, 0) << name;
  }
}

TEST(Outage, LostHostsLeaveTheTablesAlone) {
  Network network = dumped("small16");
  network.impair({{"c[001-002]", 0}});
  EXPECT_EQ(network.routing().model(), RoutingModel::tables);
  EXPECT_TRUE(network.is_lost(*network.fabric().find_host("c002")));
  EXPECT_FALSE(network.is_lost(*network.fabric().find_host("c003")));
  EXPECT_THROW(network.impair({{"e01:99", 0}}), InputError);
}

TEST(Outage, TheRanksOfALostRailTakeTheNext) {
  Network network = dumped("rail256");
  network.impair({{"rail3", 0}});
  const HostId host = *network.fabric().find_host("gpu05");
  EXPECT_FALSE(network.is_lost(host));
  EXPECT_EQ(network.fabric()[network.endpoints(host, 3, 8)[0]].adapter, "mlx5_4");
  EXPECT_EQ(network.fabric()[network.endpoints(host, 2, 8)[0]].adapter, "mlx5_2");
}

TEST(Outage, ABriefRouteLoadsItsLinksAsTheWholeOneDoes) {
  for (const Outage& outage : {Outage{}, {{"leaf1:5", 0}, {"core2", 0}, {"spine4:1", 0.5}}}) {
    Network network = load_network(
        {.topology = "fattree:pods=3,leaves=9,hosts=3,uplinks=3", .routing = RoutingModel::even_split},
        [](const std::string& /*remark*/) {});
    network.impair(outage);
    Route whole;
    Route brief;
    for (const EndpointId from : ids<EndpointId>(network.fabric().endpoints())) {
      for (const EndpointId to : ids<EndpointId>(network.fabric().endpoints())) {
        network.routing().trace(from, to, whole);
        network.routing().trace_briefly(from, to, brief);
        EXPECT_TRUE(!outage.empty() || brief.size() <= 6);
        for (const Hop& hop : whole) {
          const auto same = std::ranges::find(brief, network.routing().stand_in(hop.link), &Hop::link);
          ASSERT_NE(same, brief.end());
          EXPECT_NEAR(same->share, hop.share, 1e-6);
          EXPECT_EQ(network.capacity(same->link), network.capacity(hop.link));
        }
      }
    }
  }
}

}  // namespace
}  // namespace fabricprobe
