#include "coll/operation.hpp"

#include <gmock/gmock.h>

#include "coll/algorithms/catalog.hpp"
#include "coll/names.hpp"

namespace coll {
namespace {

TEST(Traits, EachCollectiveHasItsOwnRow) {
  for (const Collective collective : all_values<Collective>()) {
    EXPECT_EQ(parse<Collective>(traits(collective).name), collective);
    EXPECT_EQ(traits(collective).all_pairs, traits(collective).scatters && traits(collective).gathers);
    EXPECT_THAT(algorithm_names(collective), testing::Contains(default_algorithm(collective)));
  }
  static_assert(traits(Collective::allreduce).reduces && !traits(Collective::allreduce).all_pairs);
  static_assert(!traits(Collective::alltoall).reduces && traits(Collective::alltoall).all_pairs);
}

TEST(Traits, SizeTheBuffers) {
  const auto sizes = [](const Operation& operation) {
    return std::array{operation.input_bytes(5), operation.output_bytes(5), operation.buffer_bytes(5)};
  };
  EXPECT_THAT(sizes({Collective::allreduce, 3}), testing::Each(12));
  EXPECT_THAT(sizes({Collective::alltoall, 3}), testing::Each(60));
}

TEST(Traits, InputAndOutputMayDifferInSize) {
  const auto blocks = [](const Traits& row) {
    return std::array{row.input_blocks(5), row.output_blocks(5), row.most_blocks(5)};
  };
  EXPECT_THAT(blocks({.gathers = true}), testing::ElementsAre(1, 5, 5));
  EXPECT_THAT(blocks({.reduces = true, .scatters = true}), testing::ElementsAre(5, 1, 5));
}

TEST(Traits, OnlyAReductionAverages) {
  EXPECT_TRUE((Operation{Collective::allreduce, 1, Datatype::float32, ReduceOp::avg}.averages()));
  EXPECT_FALSE((Operation{Collective::alltoall, 1, Datatype::float32, ReduceOp::avg}.averages()));
}

}  // namespace
}  // namespace coll
