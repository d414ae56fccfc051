#include <gmock/gmock.h>

#include <set>

#include "coll/checked_run.hpp"
#include "coll/spy.hpp"
#include "coll/threads.hpp"

namespace coll {
namespace {

using testing::ElementsAre;

TEST(Executor, AnyRankCountAndElementCount) {
  for (int ranks = 1; ranks <= 9; ++ranks) {
    run_on_threads(ranks, [&](Transport& transport) {
      for (const int count : {0, 1, ranks - 1, ranks + 1, 1031})
        check_every_algorithm(Group(transport), count, {});
    });
  }
}

TEST(Executor, AnySegmentWindowAndPacing) {
  run_on_threads(3, [](Transport& transport) {
    for (const std::size_t segment : {1, 30, 256}) {
      for (const int window : {1, 2, 100}) {
        for (const Pacing pacing : all_values<Pacing>()) {
          check_every_algorithm(Group(transport), 101, {.pipelining = {segment, window}, .pacing = pacing});
        }
      }
    }
  });
}

TEST(Executor, AGroupIsAnySubsetInAnyOrder) {
  run_on_threads(6, [](Transport& transport) {
    const std::vector members{WorldRank(4), WorldRank(1), WorldRank(5)};
    if (std::ranges::count(members, transport.self()) == 0) {
      EXPECT_THROW(Group(transport, members), InvalidArgument);
    } else {
      check_every_algorithm(Group(transport, members), 50, {});
    }
  });
}

TEST(Executor, ConnectsOnlyToThePeersThatItNeeds) {
  run_on_threads(6, [](Transport& transport) {
    Spy spy(transport);
    run_and_check(*make_schedule(Collective::allreduce, "ring", 6), Group(spy), {Collective::allreduce, 60},
                  false);
    EXPECT_EQ(std::set(spy.connected.begin(), spy.connected.end()),
              (std::set{wrap(spy.self() - 1, 6), wrap(spy.self() + 1, 6)}));
  });
}

TEST(Executor, CutsTransfersIntoSegmentsAndKeepsToTheWindow) {
  run_on_threads(2, [](Transport& transport) {
    Spy spy(transport);
    run_and_check(*make_schedule(Collective::alltoall, "shift", 2), Group(spy), {Collective::alltoall, 25},
                  false, {.pipelining = {42, 2}});
    EXPECT_THAT(spy.sizes, ElementsAre(40, 40, 20, 40, 40, 20));
    EXPECT_EQ(spy.most_in_flight, 2);
  });
}

TEST(Executor, LockstepPutsABarrierBetweenRoundsOnly) {
  run_on_threads(3, [](Transport& transport) {
    Spy spy(transport);
    std::vector<std::byte> input(300);
    std::vector<std::byte> output(300);
    Plan(*make_schedule(Collective::alltoall, "shift", 3), {Collective::alltoall, 25}, Group(spy), input,
         output, {.pacing = Pacing::lockstep})
        .run();
    EXPECT_THAT(spy.sizes, ElementsAre(100, 8, 8, 100));
  });
}

TEST(Executor, ASilentPeerIsNamedInATimeout) {
  for (const bool sleep : {false, true}) {
    try {
      run_on_threads(2, [&](Transport& transport) {
        if (transport.self() == 1) return;
        run_and_check(*make_schedule(Collective::allreduce, "ring", 2), Group(transport),
                      {Collective::allreduce, 10}, false, {.patience = {Seconds(0.05), sleep}});
      });
      ADD_FAILURE() << "the run ended without its peer";
    } catch (const Timeout& timeout) {
      EXPECT_THAT(timeout.peers(), ElementsAre(1));
      EXPECT_STREQ(timeout.what(), "no progress for 0.05 s while waiting for rank 1");
    }
  }
}

TEST(Executor, ABarrierHasADeadlineToo) {
  const auto only_one_arrives = [](Transport& transport) {
    if (transport.self() == 0) Barrier(Group(transport), {Seconds(0.05)}).wait();
  };
  EXPECT_THROW(run_on_threads(2, only_one_arrives), Timeout);
}

TEST(Executor, RefusesBuffersAndSchedulesThatDoNotFit) {
  run_on_threads(2, [](Transport& transport) {
    const Group group(transport);
    const Operation operation{Collective::allreduce, 4};
    std::vector<std::byte> memory(64);
    const auto at = [&](std::size_t offset, std::size_t bytes) {
      return std::span(memory).subspan(offset, bytes);
    };
    EXPECT_THROW(
        Plan(*make_schedule(Collective::allreduce, "ring", 2), operation, group, at(0, 16), at(16, 12)),
        InvalidArgument);
    EXPECT_THROW(
        Plan(*make_schedule(Collective::allreduce, "ring", 2), operation, group, at(0, 16), at(8, 16)),
        InvalidArgument);
    EXPECT_THROW(
        Plan(*make_schedule(Collective::allreduce, "ring", 3), operation, group, at(0, 16), at(16, 16)),
        InvalidArgument);
    EXPECT_THROW(
        Plan(*make_schedule(Collective::alltoall, "shift", 2), operation, group, at(0, 16), at(16, 16)),
        InvalidArgument);
  });
}

TEST(Executor, OneRankOfAHugeRingIsSmall) {
  const Operation operation{Collective::allreduce, 1U << 28U};
  EXPECT_LT(
      Plan::workspace_bytes(*make_schedule(Collective::allreduce, "ring", 10'000), operation, {}, false),
      4U << 20U);
}

}  // namespace
}  // namespace coll
