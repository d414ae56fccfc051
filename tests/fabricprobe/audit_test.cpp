#include "fabricprobe/audit/audit.hpp"

#include <gmock/gmock.h>

#include "fabricprobe/topology/assumed_routing.hpp"
#include "fabricprobe/topology/builder.hpp"
#include "support/files.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

std::vector<std::string> brief(const std::vector<Finding>& findings) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings)
    lines.push_back(fmt::format("{} {}", finding.cause->name, fmt::join(finding.links, " ")));
  return lines;
}

/// Four leaves of four hosts, with two cables to each of two spines. `changes` gives a leaf's port another
/// rate, or with no lanes no cable.
Network wired(const std::map<std::pair<int, int>, CableRate>& changes) {
  FabricBuilder builder;
  for (int leaf = 0; leaf < 4; ++leaf) {
    for (int port = 1; port <= 8; ++port) {
      const auto change = changes.find({leaf, port});
      const CableRate rate = change == changes.end() ? infiniband_rate(4, "HDR") : change->second;
      if (rate.lanes == 0) continue;
      const NodeId near = builder.node(10 + leaf, NodeKind::switch_chip, fmt::format("e{}", leaf));
      if (port <= 4) {
        builder.cable(
            {near, port},
            {builder.node(100 + (leaf * 4) + port, NodeKind::adapter, fmt::format("h{}{} HCA-1", leaf, port)),
             1},
            rate);
      } else {
        const int spine = (port - 5) / 2;
        builder.cable({near, port},
                      {builder.node(20 + spine, NodeKind::switch_chip, fmt::format("s{}", spine)),
                       (2 * leaf) + 2 - (port % 2)},
                      rate);
      }
    }
  }
  auto fabric = std::make_unique<const Fabric>(std::move(builder).build("wired", {}));
  auto routing = std::make_unique<AssumedRouting>(*fabric, RoutingModel::modulo);
  return {std::move(fabric), std::move(routing), {}};
}

std::vector<std::string> audit_of(const Network& network) {
  return brief(audit_fabric(network, {}, nullptr).findings);
}

const CableRate edr = infiniband_rate(4, "EDR");

TEST(Audit, ACableIsOneFindingWithItsCountersAndCongestionIsNone) {
  for (const char* counters : {"ibqueryerrors.txt", "ibqueryerrors-r.txt"}) {
    const Audit audit =
        audit_fabric(network_of(data("small16-degraded/iblinkinfo.txt")),
                     read_port_counters(read_source(data("small16-degraded/") + counters)), nullptr);
    EXPECT_THAT(
        brief(audit.findings),
        UnorderedElementsAre("slow-cable e01:7 s03:1", "slow-cable e03:5 s01:3", "slow-cable c014:1 e04:2"));
    EXPECT_THAT(audit.findings[0].hosts, ElementsAre("c001", "c002", "c003", "c004"));
    EXPECT_EQ(audit.findings[0].counters.at("e01:7").at("SymbolErrorCounter"), 65535);
    EXPECT_THAT(brief(audit.congestion), ElementsAre("congestion e02:8 s04:2"));
  }
}

TEST(Audit, ErrorsAtBothEndsOfAFullRateCableAreOneFinding) {
  const auto counters = read_port_counters({"counters", R"(Errors for 0xa "e0"
   GUID 0xa port ALL: [PortRcvErrors == 3]
   GUID 0xa port 5: [PortRcvErrors == 3] [PortXmitData == 9 (36.000B)]
Errors for 0x14 "s0"
   GUID 0x14 port 1: [SymbolErrorCounter == 2]
   GUID 0x14 port 30: [LinkDownedCounter == 1]
)"});
  EXPECT_THAT(brief(audit_fabric(wired({}), counters, nullptr).findings),
              ElementsAre("port-errors e0:5 s0:1", "port-errors s0:30"));
  EXPECT_THAT(
      message_of([&] { audit_fabric(network_of(data("small16/ibnetdiscover.txt")), counters, nullptr); }),
      HasSubstr("another fabric"));
}

TEST(Audit, MostOfALeafsUplinksCanBeSlowAtOnce) {
  EXPECT_THAT(audit_of(wired({{{1, 5}, edr}, {{1, 6}, edr}, {{1, 7}, edr}})),
              ElementsAre("slow-cable e1:5 s0:3", "slow-cable e1:6 s0:4", "slow-cable e1:7 s1:3"));
}

TEST(Audit, AnOlderOrHalfCabledLeafIsNoFault) {
  std::map<std::pair<int, int>, CableRate> older;
  for (int port = 1; port <= 8; ++port) older[{2, port}] = edr;
  EXPECT_THAT(audit_of(wired(older)), IsEmpty());
  EXPECT_THAT(audit_of(wired({{{2, 3}, {}}, {{2, 4}, {}}, {{2, 6}, {}}, {{2, 8}, {}}})), IsEmpty());
}

TEST(Audit, AFullLeafThatLostACableToEverySpineIsAFault) {
  EXPECT_THAT(audit_of(wired({{{2, 6}, {}}, {{2, 7}, {}}})),
              ElementsAre("missing-cable e2:6 s0:6", "missing-cable e2:7 s1:5"));
}

TEST(Audit, MissingUplinksAreNamedWithBothPorts) {
  EXPECT_THAT(audit_of(network_of(data("small16-down/ibnetdiscover.txt"))),
              ElementsAre("missing-cable e02:6 s02:2"));
  EXPECT_THAT(audit_of(wired({{{3, 7}, {}}, {{3, 8}, {}}})),
              ElementsAre("missing-cable e3:7 s1:7", "missing-cable e3:8 s1:8"));
}

TEST(Audit, ASnapshotShowsALostHostAndRepeatsNoFinding) {
  const Network before = wired({{{0, 5}, edr}});
  const Audit audit = audit_fabric(wired({{{1, 2}, {}}, {{2, 5}, {}}, {{3, 6}, edr}}), {}, &before);
  EXPECT_THAT(brief(audit.findings), UnorderedElementsAre("slow-cable e3:6 s0:8", "missing-cable e2:5 s0:5",
                                                          "missing-cable h12:1 e1:2"));
  EXPECT_EQ(audit.changes.size(), 4);
}

TEST(Audit, TwoFormatsOfOneFabricDoNotDiffer) {
  const Network before = network_of(data("small16-degraded/ibnetdiscover-p.txt"));
  EXPECT_THAT(compare_snapshots(before, network_of(data("small16-degraded/ibnetdiscover.txt"))), IsEmpty());
  EXPECT_THAT(message_of([&] { compare_snapshots(before, wired({})); }), HasSubstr("another fabric"));
}

}  // namespace
}  // namespace fabricprobe
