#include "fabricprobe/explain/machine.hpp"

#include <gmock/gmock.h>

#include "support/json.hpp"
#include "support/nccl_logs.hpp"

namespace {

using namespace fabricprobe;

TEST(Machine, ATreeGainsOnTwoNodesByFormulaAndInFact) {
  const auto all = observe(MachineRequest{.nodes = {1, 2},
                                          .gpus = 8,
                                          .adapters = 8,
                                          .one_node_algbw = 72,
                                          .adapter_gbs = 50,
                                          .algorithm = GpuAlgorithm::tree});
  const auto expected = about("expected", all);
  EXPECT_EQ(json(expected.at(0).details)["algbw"], 72);
  EXPECT_EQ(json(expected.at(0).details)["gpu_load"], 2);
  EXPECT_NEAR(json(expected.at(1).details)["algbw"].get<double>(), 82.3, 0.05);
  EXPECT_EQ(json(expected.at(1).details)["gpu_load"], 1.75);
  EXPECT_EQ(json(expected.at(1).details)["limit"], "gpu");
  const Finding change = about("against-one-node", all).at(0);
  EXPECT_NEAR(json(change.details)["formula_gain"].get<double>(), 0.071, 0.001);
  EXPECT_NEAR(json(change.details)["real_gain"].get<double>(), 0.143, 0.001);
  EXPECT_EQ(change.evidence, "");
  EXPECT_THAT(change.inferred_from, testing::HasSubstr("a model, not a measurement"));
}

TEST(Machine, ARingsBusBandwidthIsTheRateOfItsSlowestLinks) {
  for (const int nodes : {2, 5, 300}) {
    const auto throughput = throughput_of({nodes, 8, 4, 300, 25}, GpuAlgorithm::ring);
    EXPECT_NEAR(throughput.busbw, 4 * 25, 1e-6) << nodes;
    EXPECT_TRUE(throughput.network_limits);
  }
  EXPECT_NEAR(throughput_of({1, 8, 4, 300, 25}, GpuAlgorithm::ring).busbw, 300, 1e-6);
}

TEST(Machine, ATreeSendsTheSizeOnceBetweenTwoNodesAndTwiceAmongMany) {
  EXPECT_EQ(load_of({.nodes = 2}, GpuAlgorithm::tree).node, 1);
  EXPECT_EQ(load_of({.nodes = 16}, GpuAlgorithm::tree).node, 2);
  // One adapter gives one chain, and so no gain.
  EXPECT_EQ(load_of({.nodes = 2, .adapters = 1}, GpuAlgorithm::tree).gpu, 2);
  EXPECT_EQ(load_of({.nodes = 2, .gpus = 4, .adapters = 4}, GpuAlgorithm::tree).gpu, 1.5);
  EXPECT_EQ(throughput_of({2, 1, 1, 0, 25}, GpuAlgorithm::tree).algbw, 25);
}

TEST(Machine, SaysWhatAdaptersOfNoStatedRateMustCarry) {
  const auto all =
      observe(MachineRequest{.nodes = {2}, .one_node_algbw = 72, .algorithm = GpuAlgorithm::tree});
  EXPECT_NEAR(json(all.at(0).details)["algbw"].get<double>(), 82.3, 0.05);
  EXPECT_THAT(all.at(0).inferred, testing::HasSubstr("assumed to carry the 10.3 GB/s"));
}

TEST(Machine, SaysWhatIsMissing) {
  EXPECT_THAT(message_of([] { observe(MachineRequest{.nodes = {2}}); }), testing::HasSubstr("--gpu-rate"));
  EXPECT_THAT(message_of([] { observe(MachineRequest{.nodes = {2}, .gpus = 1}); }),
              testing::HasSubstr("--adapter-rate"));
  EXPECT_THAT(message_of([] { load_of({.nodes = 30'000}, GpuAlgorithm::ring); }),
              testing::HasSubstr("limit"));
}

}  // namespace
