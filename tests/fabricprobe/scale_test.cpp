// What makes large predictions quick must not change them: samples, outlines, twin leaves and threads.
#include <gmock/gmock.h>
#include <sched.h>

#include <thread>

#include "coll/algorithms/catalog.hpp"
#include "coll/names.hpp"
#include "fabricprobe/base/task.hpp"
#include "fabricprobe/order/advice.hpp"
#include "fabricprobe/predict/planning.hpp"
#include "fabricprobe/predict/predict.hpp"
#include "support/files.hpp"

namespace fabricprobe {
namespace {

using coll::Collective;

Placement ordered(const Network& network, Order order, int nodes, int per_node = 1) {
  return {network.fabric().resolve(order_hosts(all_hosts(network.fabric()), &network, {order, nodes})),
          per_node};
}

TEST(Scale, ASampleIsWithinFivePercentOfAllRounds) {
  struct Case {
    const char* topology;
    Order order;
    Collective collective;
  };
  for (const auto& [topology, order, collective] :
       {Case{"fattree:leaves=32,hosts=16", Order::shuffled, Collective::alltoall},
        {"fattree:leaves=30,hosts=18,uplinks=9", Order::switch_sorted, Collective::alltoall},
        {"fattree:leaves=64,hosts=8,pods=4", Order::shuffled, Collective::allreduce}}) {
    const Network network = network_of(topology);
    const Phase phase =
        plan_phase(network, ordered(network, order, 512), {.collective = collective}, coll::Pacing::free);
    const Prediction sample = predict(phase.on(network));
    const double error =
        (sample.seconds / predict(phase.on(network), {.max_exact_transfers = 1e6}).seconds) - 1;
    EXPECT_TRUE(sample.sampled);
    EXPECT_LT(std::abs(error), 0.05) << topology;
    fmt::print("{}: the sample is off by {:.1f}%\n", topology, 100 * error);
  }
}

/// The chunks that go to each peer, and under -1 those that the rank copies or sums.
std::map<int, long> work_of(const coll::Round& round) {
  std::map<int, long> chunks{{-1, 0}};
  for (const coll::Send& send : round.sends) chunks[send.to] += send.source.count;
  for (const auto* steps : {&round.copies, &round.afterwards}) {
    for (const coll::LocalStep& step : *steps)
      chunks[-1] += static_cast<long>(step.times) * step.target.count;
  }
  return chunks;
}

TEST(Scale, AnOutlineHasTheWorkOfItsRound) {
  coll::Round whole;
  coll::Round outline;
  for (const Collective collective : coll::all_values<Collective>()) {
    for (const std::string_view algorithm : coll::algorithm_names(collective)) {
      const auto schedule = coll::make_schedule(collective, algorithm, plain_locality(7, 3));
      for (int index = 0; index < schedule->shape().rounds; ++index) {
        for (coll::Rank rank(0); rank < 21; ++rank) {
          schedule->get(rank, index, whole);
          schedule->get_outline(rank, index, outline);
          ASSERT_EQ(work_of(outline), work_of(whole)) << algorithm << ", round " << index;
        }
      }
    }
  }
}

TEST(Scale, TheBoundFromTwinLeavesIsThatOfEveryPairTraced) {
  for (const RoutingModel model : {RoutingModel::modulo, RoutingModel::even_split, RoutingModel::min_hop}) {
    const Network network =
        load_network({.topology = "fattree:leaves=12,hosts=6,uplinks=2,pods=3", .routing = model}, ignore);
    const Placement placement = ordered(network, Order::shuffled, 50);
    std::map<LinkId, double> seconds;
    Route route;
    for (coll::Rank from(0); from < 50; ++from) {
      for (coll::Rank to(0); to < 50; ++to) {
        if (from == to) continue;
        network.routing().trace(placement.endpoint(network, from), placement.endpoint(network, to), route);
        for (const Hop& hop : route) seconds[hop.link] += 4e6 * hop.share / network.capacity(hop.link);
      }
    }
    EXPECT_NEAR(busiest_link_bound(network, placement, {Collective::alltoall, 1'000'000}).seconds /
                    std::ranges::max(seconds | std::views::values),
                1, 1e-4)
        << coll::name(model);
  }
}

TEST(Scale, OneCoreGivesTheSameAsAll) {
  const Network network = network_of("fattree:leaves=70,hosts=16,uplinks=8");
  const auto answer = [&] {
    const Placement best = ordered(network, Order::best, 1100);
    const Throughput shuffled = throughput_of(network, ordered(network, Order::shuffled, 1100),
                                              Collective::alltoall, coll::Pacing::free);
    return std::tuple(best.hosts, shuffled.predicted_gbs, shuffled.bound_gbs);
  };
  decltype(answer()) alone;
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    alone = answer();
  }).join();
  EXPECT_EQ(answer(), alone);
}

TEST(Scale, WorkThatLastsShowsWhatIsLeftAndThenClearsIt) {
  std::vector<std::string> shown;
  const Task::Watcher watcher([&](const std::string& status) { shown.push_back(status); });
  {
    Task sweep("point 1", 0);
    Task inner("predicting", 4);
    std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    inner.advance();
  }
  EXPECT_THAT(shown, testing::ElementsAre(
                         testing::MatchesRegex("point 1; predicting: 25%, about [0-9]+ s left"), ""));
}

}  // namespace
}  // namespace fabricprobe
