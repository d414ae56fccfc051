#include <gmock/gmock.h>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/order/advice.hpp"
#include "fabricprobe/predict/volume.hpp"
#include "fabricprobe/topology/load.hpp"
#include "support/files.hpp"

namespace fabricprobe {
namespace {

using coll::Collective;
using coll::Pacing;
using testing::ElementsAre;

Network fat_tree(const std::string& shape) {
  return load_network({.topology = "fattree:rate=10," + shape}, [](const std::string& /*remark*/) {});
}

std::vector<HostId> hosts_named(const Network& network, const std::string& list) {
  return network.fabric().resolve(expand_hostlist(list));
}

OrderRequest job_on(int nodes, const char* job, int per_node = 1, Order order = Order::best) {
  return {.order = order, .nodes = nodes, .per_node = per_node, .job = Parallelism(job)};
}

TEST(Job, TheFirstDimensionVariesFastestAndTheRestIsDataParallel) {
  const std::vector<Dimension> all = Parallelism("TP = 2, pp=3:1K:allgather").on(12, {});
  ASSERT_EQ(all.size(), 3);
  const std::vector ranks{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  EXPECT_EQ(all[0].groups.arrange(ranks), ranks);
  EXPECT_THAT(all[1].groups.arrange(ranks), ElementsAre(0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11));
  EXPECT_THAT(all[2].groups.arrange(ranks), ElementsAre(0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11));
  EXPECT_EQ(all[1].collective, Collective::allgather);
  EXPECT_EQ(all[1].bytes, 1024);
  EXPECT_EQ(all[2].name, "dp");
}

TEST(Job, ABadOneIsRefused) {
  for (const char* text :
       {"", "dp", "dp=", "dp=0", "dp=x", "xp=2", "dp=2,dp=2", "dp=2:1X", "dp=2:gather", "dp=65536,pp=65536"})
    EXPECT_ANY_THROW(Parallelism{text}) << text;
  EXPECT_THROW(static_cast<void>(Parallelism("dp=4").on(6, {})), InputError);
  EXPECT_THROW(static_cast<void>(Parallelism("dp=4:0").on(4, {})), InputError);
}

TEST(Job, VolumesAreThoseOfNcclTests) {
  const auto bus = [](Collective collective) {
    return volume_of(operation_of(collective, 1024, 4), 4, 1).bus;
  };
  EXPECT_EQ(bus(Collective::allgather), 768);
  EXPECT_EQ(bus(Collective::reduce_scatter), 768);
  EXPECT_EQ(bus(Collective::sendrecv), 1024);
  // Eight rings of four ranks leave each node.
  EXPECT_EQ(volume_of({Collective::allreduce, 256}, 4, 8, {4, 8}).node, 8 * 1536);
  EXPECT_EQ(volume_of({Collective::allreduce, 256}, 4, 8, {8, 1}).node, 0);
}

TEST(Job, GroupsShareTheUplinks) {
  const Network network = fat_tree("leaves=4,hosts=4,uplinks=1");
  const JobThroughput job =
      throughput_of(network, hosts_named(network, "n[000-015]"), job_on(16, "dp=4:400M,pp=4:100M"));
  EXPECT_NEAR(job.dimensions[0].predicted_gbs, 10, 1e-3);
  EXPECT_NEAR(job.dimensions[1].predicted_gbs, 2.5, 1e-3);
  EXPECT_NEAR(job.whole.seconds, ((600 / 10.0) + (100 / 2.5)) * (1U << 20U) / 1e9, 1e-5);
}

TEST(Job, OnSmallFabricsTheBestOrderIsThatOfAnExhaustiveSearch) {
  struct Case {
    const char* shape;
    const char* pool;
    OrderRequest request;
  };
  for (const auto& [shape, pool, request] :
       {Case{"leaves=3,hosts=3,uplinks=1", "n[000-004,006]", job_on(6, "dp=3:8M,pp=2:20M")},
        {"leaves=3,hosts=4,uplinks=2", "n[000,002,004-006,009,011]", job_on(6, "ep=2,dp=3:1M")},
        {"leaves=3,hosts=3,uplinks=1", "n[001-003,005,007-008]", job_on(6, "tp=2,pp=2:1M,ep=3", 2)},
        {"leaves=4,hosts=2,uplinks=1,pods=2", "n[001-006]", job_on(4, "pp=2,fsdp=2")}}) {
    const Network network = fat_tree(shape);
    std::vector<HostId> hosts = hosts_named(network, pool);
    const double found = throughput_of(network, search_order(network, hosts, request), request).whole.seconds;
    double least = INFINITY;
    for (bool more = true; more; more = std::ranges::next_permutation(hosts).found)
      least = std::min(
          least,
          throughput_of(network, {hosts.begin(), hosts.begin() + request.nodes}, request).whole.seconds);
    EXPECT_NEAR(found / least, 1, 1e-5) << shape;
  }
}

TEST(Job, TilesRelieveTwoDimensionsAtOnce) {
  // A leaf of 16 hosts has four uplinks, which only a square of four by four does not overload.
  const Network network =
      load_network({.topology = "fattree:leaves=16,hosts=16,uplinks=4", .routing = RoutingModel::even_split},
                   [](const std::string& /*remark*/) {});
  const std::vector<HostId> hosts = hosts_named(network, "n[000-255]");
  const OrderRequest request = job_on(256, "dp=16,pp=16");
  const Throughput best = throughput_of(network, search_order(network, hosts, request), request).whole;
  EXPECT_NEAR(best.predicted_gbs, best.unhindered_gbs, 1e-3);
  EXPECT_LT(throughput_of(network, hosts, request).whole.predicted_gbs, 0.55 * best.predicted_gbs);
}

TEST(Job, TensorParallelismStaysInsideSlurmsBlocks) {
  const Network network = load_network(
      {}, {"blocks", "BlockName=a Nodes=n[1-3]\nBlockName=b Nodes=n[4-8]\nBlockName=c Nodes=n[9-11]\n"},
      [](const std::string& /*remark*/) {});
  const std::vector<HostId> hosts = hosts_named(network, "n[1-11]");
  const OrderRequest request = job_on(8, "tp=8,dp=4", 4);
  const RankGroups tensor = request.dimensions()[0].groups;
  EXPECT_EQ(broken_groups(network.fabric(), {{hosts.begin(), hosts.begin() + 8}, 4, tensor}), 1);
  const std::vector<HostId> best = search_order(network, hosts, request);
  EXPECT_EQ(broken_groups(network.fabric(), {best, 4, tensor}), 0);
  EXPECT_EQ(throughput_of(network, best, request).dimensions[0].bytes, 0);
  EXPECT_THROW(search_order(network, hosts, job_on(10, "tp=8,dp=5", 4)), InputError);
}

TEST(Neighbour, TakesItsShareOfTheLinksThatBothUse) {
  const Network network = fat_tree("leaves=3,hosts=4,uplinks=1");
  const Phase own = plan_phase(network, {hosts_named(network, "n000,n004")}, {}, Pacing::free);
  const auto beside = [&](const char* hosts, Pacing pacing, bool incast = false) {
    return interference(
        own.on(network),
        Neighbour{expand_hostlist(hosts), Collective::alltoall, incast}.plan(network, 1).on(network), pacing);
  };
  for (const Pacing pacing : coll::all_values<Pacing>()) {
    EXPECT_NEAR(beside("n001,n005", pacing).slowdown, 2, 0.01);
    EXPECT_EQ(beside("n001,n005", pacing).links.size(), 4);
    EXPECT_EQ(beside("n001,n002", pacing).slowdown, 1);
    EXPECT_NEAR(beside("n001,n005,n006,n007", pacing, /*incast=*/true).slowdown, 4, 0.01);
  }
}

TEST(Neighbour, TheBestOrderKeepsAwayFromIt) {
  const Network network = fat_tree("leaves=4,hosts=2,uplinks=1");
  const OrderRequest request{.order = Order::best, .nodes = 2, .neighbour = Neighbour{{"n001", "n003"}}};
  EXPECT_THAT(order_hosts(expand_hostlist("n000,n002,n004,n006"), &network, request),
              testing::UnorderedElementsAre("n004", "n006"));
}

}  // namespace
}  // namespace fabricprobe
