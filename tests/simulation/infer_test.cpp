// The topology of simulated clusters, from their timings alone.
#include <gmock/gmock.h>

#include "fabricprobe/isolate/infer.hpp"
#include "fabricprobe/topology/load.hpp"
#include "simulation/cluster.hpp"

namespace simulation {
namespace {

using fabricprobe::Inference;

Inference infer(Cluster& cluster, int seed = 1) {
  std::vector<coll::WorldRank> ranks;
  for (const coll::WorldRank rank : coll::ids<coll::WorldRank>(cluster.ranks())) ranks.push_back(rank);
  return fabricprobe::infer_topology(ranks, cluster, seed, [](const std::string& /*status*/) {});
}

int number_of(const Inference& inference, int place) {
  return std::stoi(inference.hosts[place].substr(1));
}

/// Those in a group that is their true leaf, give or take a few.
int placed_right(const Inference& inference, const Shape& shape) {
  int right = 0;
  for (const std::vector<int>& group : inference.grouping.groups) {
    std::map<int, int> leaves;
    for (const int host : group) ++leaves[number_of(inference, host) / shape.hosts];
    for (const auto& [leaf, count] : leaves)
      right += 2 * count > std::max<long>(shape.hosts, std::ssize(group)) ? count : 0;
  }
  return right;
}

void expect_inferred(const Shape& shape, int seed) {
  const Wiring wiring(shape);
  Cluster cluster(wiring, seed);
  const Inference found = infer(cluster, seed);
  SCOPED_TRACE(found.topology_conf().text);
  EXPECT_EQ(placed_right(found, shape), wiring.hosts());
  EXPECT_STREQ(found.certainty(), "high");
  EXPECT_EQ(found.grouping.above.size(), shape.pods > 1 ? shape.pods : 0);
  EXPECT_EQ(found.uplinks.value_or(shape.hosts), shape.uplinks);
  // It is timed by the slowest of several noisy streams.
  EXPECT_NEAR(found.uplink_gbs.at(0) / (48 * shape.uplinks), 0.95, 0.1);
  EXPECT_EQ(found.routing, fabricprobe::RoutingModel::modulo);
  const std::vector<int>& first = found.grouping.groups.front();
  for (const std::vector<int>& leaf : found.grouping.groups) {
    for (std::size_t port = 0; port < leaf.size(); ++port)
      EXPECT_EQ(number_of(found, leaf[port]) % shape.uplinks,
                number_of(found, first[port % shape.uplinks]) % shape.uplinks);
  }
}

TEST(Infer, FindsLeavesPodsUplinksAndTheOrderOfThePorts) {
  for (const Shape& shape : {Shape{},
                             {.leaves = 5, .hosts = 3, .uplinks = 3},
                             {.leaves = 4, .hosts = 8, .uplinks = 2},
                             {.pods = 2, .leaves = 4}}) {
    for (int seed = 1; seed <= 10; ++seed) expect_inferred(shape, seed);
  }
}

TEST(Infer, OneSwitchHasNoStructureWhateverItsHostsDo) {
  const Wiring wiring({.leaves = 1, .hosts = 16});
  for (int seed = 0; seed < 20; ++seed) {
    Cluster cluster(wiring, seed);
    cluster.laggard = seed % 16;
    for (int host = 0; host < seed % 6; ++host) cluster[Wiring::host_name(host)].share = 0.5;
    EXPECT_EQ(infer(cluster).grouping.groups.size(), 1) << seed;
  }
}

TEST(Infer, SlowAndDeadHostsMisleadNothing) {
  const Wiring wiring({});
  Cluster cluster(wiring, 3);
  cluster.laggard = 2;
  cluster["n005"].share = 0.3;
  cluster["n010"].share = 0;
  const Inference found = infer(cluster);
  EXPECT_EQ(placed_right(found, {}), 15);
  EXPECT_THAT(found.names_of(found.grouping.unplaced), testing::ElementsAre("n010"));
}

TEST(Infer, StreamsOutlastABurstThoughThinUplinksHoldTheFirstOnesBack) {
  const Shape shape{.leaves = 4, .hosts = 4, .uplinks = 1};
  const Wiring wiring(shape);
  long left_open = 0;
  for (int seed = 1; seed <= 300; ++seed) {
    Cluster cluster(wiring, seed);
    cluster.hop_seconds = 0;
    cluster.burst_seconds = 0.016;
    cluster["n005"].share = 0.5;
    const Inference found = infer(cluster, seed);
    EXPECT_EQ(found.method, "contention") << seed;
    // Half of its rate is still twice its share of the uplink, so the slow host's leaf may stay open.
    const std::vector<std::string> unplaced = found.names_of(found.grouping.unplaced);
    EXPECT_THAT(unplaced, testing::IsSubsetOf({"n005"})) << seed;
    EXPECT_EQ(placed_right(found, shape) + std::ssize(unplaced), wiring.hosts()) << seed;
    left_open += std::ssize(unplaced);
  }
  EXPECT_LE(left_open, 30);
}

TEST(Infer, ALaunchTooLargeForRoundRobinIsPlacedToo) {
  const Shape shape{.leaves = 17, .hosts = 8, .uplinks = 8};
  const Wiring wiring(shape);
  Cluster cluster(wiring, 1);
  EXPECT_GE(placed_right(infer(cluster), shape), wiring.hosts() - 1);
}

TEST(Infer, AHostThatAFileHasOnAnotherLeafIsNamed) {
  const Wiring wiring({});
  Cluster cluster(wiring, 1);
  const Inference found = infer(cluster);
  const auto misplaced = [&](const std::string& leaves) {
    const fabricprobe::Source file{
        "file",
        leaves +
            "SwitchName=c Nodes=n[008-009]\nSwitchName=d Nodes=n[010-011]\nSwitchName=e Nodes=n[012-015]\n"};
    const auto finding =
        find_misplaced(found, load_network({}, file, [](const std::string& /*remark*/) {}).fabric());
    return finding ? finding->hosts : std::vector<std::string>();
  };
  EXPECT_THAT(misplaced("SwitchName=a Nodes=n[000-003]\nSwitchName=b Nodes=n[004-007]\n"),
              testing::IsEmpty());
  EXPECT_THAT(misplaced("SwitchName=a Nodes=n[000-002,006]\nSwitchName=b Nodes=n[003-005,007]\n"),
              testing::UnorderedElementsAre("n003", "n006"));
}

TEST(Scoreboard, InferencePlaces1024NoisyHostsWithinAMinute) {
  const Shape shape{.leaves = 32, .hosts = 32, .uplinks = 32};
  const Wiring wiring(shape);
  Cluster cluster(wiring, 1);
  cluster.noise = 0.05;
  const Inference found = infer(cluster);
  fmt::print("{} of 1024 hosts placed right, in {} rounds and {:.0f} s\n", placed_right(found, shape),
             found.rounds, cluster.seconds);
  EXPECT_GE(placed_right(found, shape), 0.99 * 1024);
  EXPECT_LT(cluster.seconds, 60);
}

}  // namespace
}  // namespace simulation
