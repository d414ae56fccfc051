#include "coll/memory/pattern.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "coll/names.hpp"
#include "coll/random.hpp"

namespace coll {
namespace {

/// The wrong elements after reducing the inputs of `contributors`, in that order.
std::size_t wrong_after_reducing(const Operation& operation, int ranks,
                                 const std::vector<int>& contributors) {
  const Memory& memory = host_memory();
  std::vector<std::byte> total;
  for (const int rank : contributors) {
    std::vector<std::byte> input(operation.block_bytes());
    Pattern{operation, ranks, Rank(rank), 5}.fill_input(memory, input);
    if (!total.empty()) memory.reduce(operation.type, operation.op, input, input.data(), total.data());
    total = input;
  }
  if (operation.op == ReduceOp::avg) memory.divide(operation.type, total, ranks);
  return Pattern{operation, ranks, Rank(0), 5}.count_wrong(memory, total);
}

std::vector<int> shuffled_ranks(int count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  Random(3).shuffle(ranks);
  return ranks;
}

TEST(Pattern, IsExactInAnyOrderEvenWhereRanksOutnumberTheValuesOfAType) {
  for (const Datatype type : all_values<Datatype>()) {
    for (const ReduceOp op : all_values<ReduceOp>()) {
      EXPECT_EQ(wrong_after_reducing({Collective::allreduce, 100, type, op}, 700, shuffled_ranks(700)), 0)
          << name(type) << " " << name(op);
    }
  }
}

TEST(Pattern, NoticesAMissingOrDoubledContribution) {
  for (const Datatype type : all_values<Datatype>()) {
    for (const ReduceOp op : {ReduceOp::sum, ReduceOp::prod}) {
      const Operation operation{Collective::allreduce, 1500, type, op};
      std::vector<int> missing = shuffled_ranks(100);
      std::vector<int> doubled = missing;
      missing.pop_back();
      doubled.push_back(17);
      EXPECT_GT(wrong_after_reducing(operation, 100, missing), 0) << name(type) << " " << name(op);
      EXPECT_GT(wrong_after_reducing(operation, 100, doubled), 0) << name(type) << " " << name(op);
    }
  }
}

TEST(Pattern, CountsWrongElementsNotBytes) {
  const Pattern pattern{{Collective::alltoall, 3000, Datatype::int32}, 1, Rank(0), 1};
  std::vector<std::byte> data(12'000);
  pattern.poison_output(host_memory(), data);
  EXPECT_EQ(pattern.count_wrong(host_memory(), data), 3000);

  pattern.fill_input(host_memory(), data);
  EXPECT_EQ(pattern.count_wrong(host_memory(), data), 0);
  for (const int at : {0, 3, 11'999}) data[at] ^= std::byte{1};
  EXPECT_EQ(pattern.count_wrong(host_memory(), data), 2);
}

TEST(Random, MatchesThePublishedSplitMix64) {
  Random random(1234567);
  EXPECT_EQ(random.next(), 6457827717110365317U);
  EXPECT_EQ(random.next(), 3203168211198807973U);
}

}  // namespace
}  // namespace coll
