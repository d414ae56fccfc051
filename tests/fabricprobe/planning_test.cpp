#include "fabricprobe/predict/planning.hpp"

#include <gtest/gtest.h>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/order/advice.hpp"
#include "support/files.hpp"

namespace fabricprobe {
namespace {

using coll::Collective;
using coll::Pacing;

TEST(Routed, NearsTheBoundOnRandomAllocationsAndNeverLosesToSorting) {
  const Network network = study_network();
  double share = 0;
  int trials = 0;
  for (int nodes = 32; nodes <= 160; ++nodes, ++trials) {
    const auto hosts = network.fabric().resolve(order_hosts(
        all_hosts(network.fabric()), nullptr, {Order::shuffled, nodes, static_cast<std::uint64_t>(nodes)}));
    const Throughput routed = throughput_of(network, {hosts}, Collective::alltoall, Pacing::free, "routed");
    const Throughput sorted =
        throughput_of(network, {switch_sorted(network.fabric(), hosts)}, Collective::alltoall, Pacing::free);
    EXPECT_GE(routed.predicted_gbs, sorted.predicted_gbs * (1 - 1e-9)) << nodes;
    share += routed.predicted_gbs / routed.bound_gbs;
  }
  EXPECT_GE(share / trials, 0.95);
  fmt::print("routed reaches {:.3f} of the bound on average\n", share / trials);
}

TEST(Routed, RepairsTheStudys117Nodes) {
  const Network network = study_network();
  const auto rows = read_tsv(data("qdr-study.tsv"));
  const auto row = std::ranges::find(rows, "117", [](const auto& r) { return r.at("nodes"); });
  EXPECT_GE(throughput_of(network, {network.fabric().resolve(expand_hostlist(row->at("hosts")))},
                          Collective::alltoall, Pacing::free, "routed")
                .predicted_gbs,
            2.9);
}

TEST(Planning, AlgorithmsThatKnowTheCablingUndoAShuffle) {
  const Network network = network_of("fattree:rate=10");
  const Placement worst{network.fabric().resolve(
      order_hosts(all_hosts(network.fabric()), &network, {Order::worst_case, 16, 1, Collective::allreduce}))};
  EXPECT_LT(throughput_of(network, worst, Collective::allreduce, Pacing::free).predicted_gbs, 4);
  for (const char* algorithm : {"topo-ring", "hierarchical", "auto"}) {
    EXPECT_NEAR(throughput_of(network, worst, Collective::allreduce, Pacing::free, algorithm).predicted_gbs,
                10, 1e-6)
        << algorithm;
  }
  EXPECT_NEAR(throughput_of(network, worst, Collective::alltoall, Pacing::free, "auto").predicted_gbs, 10,
              1e-6);
}

TEST(Planning, AutoSavesMessagesWhereLatencyCounts) {
  const Network network = network_of("fattree:rate=10", "", {.latency_us = 2});
  const Placement all{network.fabric().resolve(all_hosts(network.fabric()))};
  EXPECT_EQ(plan_on(network, all, {Collective::allreduce, 2}, "auto", Pacing::free).algorithm, "knomial:4");
  EXPECT_EQ(plan_on(network, all, {Collective::alltoall, 2}, "auto", Pacing::free).algorithm, "bruck");
}

}  // namespace
}  // namespace fabricprobe
