// Our collectives against the MPI library's, on the ranks of the launch.
#include <gtest/gtest.h>

#include "coll/algorithms/catalog.hpp"
#include "coll/executor/plan.hpp"
#include "coll/memory/pattern.hpp"
#include "coll/names.hpp"
#include "coll/team.hpp"
#include "coll/transport/mpi.hpp"
#include "coll/transport/mpi_native.hpp"

namespace coll {
namespace {

class AgainstMpi : public testing::Test {
 protected:
  void expect_same_result(const Operation& operation, bool in_place) {
    const Pattern pattern{operation, group_.size(), group_.self(), 7};
    std::vector<std::byte> input(operation.buffer_bytes(group_.size()));
    pattern.fill_input(host_memory(), input);
    std::vector<std::byte> theirs = input;
    NativeCollective(MPI_COMM_WORLD, operation).run(in_place ? theirs.data() : input.data(), theirs.data());
    EXPECT_EQ(pattern.count_wrong(host_memory(), theirs), 0);

    for (const std::string_view algorithm : algorithm_names(operation.collective)) {
      std::vector<std::byte> ours = input;
      if (!in_place) pattern.poison_output(host_memory(), ours);
      const auto schedule = make_schedule(operation.collective, algorithm, group_.size());
      Plan(*schedule, operation, group_, in_place ? ours : input, ours,
           {.pipelining = {.segment_bytes = 4096}})
          .run();
      EXPECT_TRUE(ours == theirs) << algorithm << ", " << operation.count << " x " << name(operation.type)
                                  << ", " << name(operation.op) << (in_place ? ", in place" : "");
    }
  }

  [[nodiscard]] std::size_t ranks() const { return group_.size(); }

 private:
  MpiTransport transport_{MPI_COMM_WORLD};
  Group group_{transport_};
};

TEST_F(AgainstMpi, AwkwardCounts) {
  for (const Collective collective : all_values<Collective>()) {
    for (const std::size_t count :
         {0UL, 1UL, ranks() - 1, ranks(), ranks() + 1, (3 * ranks()) + 2, 10'007UL}) {
      for (const bool in_place : {false, true}) expect_same_result({collective, count}, in_place);
    }
  }
}

TEST(Team, GivesTheRightDataThroughTheWindowAndThroughPlans) {
  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  for (const TeamOptions& options :
       {TeamOptions{}, {.leaf = comm.rank() % 2, .allreduce = "hierarchical", .alltoall = "topo-shift"}}) {
    Team team(comm.get(), options);
    std::vector<std::byte> input(sizeof(float) * 300 * comm.size());
    std::vector<std::byte> output(input.size());
    for (const std::size_t count : {300, 7, 300}) {
      for (const Collective collective : all_values<Collective>()) {
        const Pattern pattern{{collective, count}, comm.size(), Rank(comm.rank()), count};
        pattern.fill_input(host_memory(), input);
        collective == Collective::alltoall
            ? team.alltoall(input.data(), output.data(), count, Datatype::float32)
            : team.allreduce(input.data(), output.data(), count, Datatype::float32);
        EXPECT_EQ(pattern.count_wrong(host_memory(), output), 0);
      }
    }
    EXPECT_THROW(team.allreduce(input.data(), &input[4], 2, Datatype::float32), InvalidArgument);
  }
}

TEST_F(AgainstMpi, EveryTypeAndOperation) {
  for (const Datatype type : all_values<Datatype>()) {
    expect_same_result({Collective::alltoall, 13, type}, false);
    for (const ReduceOp op : all_values<ReduceOp>())
      expect_same_result({Collective::allreduce, 1201, type, op}, false);
  }
}

}  // namespace
}  // namespace coll
