// Needs a GPU, and skips itself without one.
#include <gtest/gtest.h>

#include "coll/contract.hpp"
#include "coll/cuda/cuda.hpp"
#include "coll/cuda/nccl.hpp"
#include "coll/memory/pattern.hpp"
#include "coll/names.hpp"
#include "coll/threads.hpp"

std::unique_ptr<coll::Device> open_test_device() {
  coll::list_gpus();
  return coll::open_gpu(0);
}

namespace coll {
namespace {

TEST(Nccl, GivesThePatternsResultsOnEveryGpu) {
  int gpus = 0;
  try {
    gpus = static_cast<int>(list_gpus().size());
    RecordProperty("nccl", nccl_version());
  } catch (const InvalidArgument& absent) {
    GTEST_SKIP() << absent.what();
  }
  run_on_threads(gpus, [](Transport& transport) {
    const Group group(transport);
    const auto gpu = open_gpu(group.self());
    // Allocating would wait for the other threads' collectives.
    const Buffer input = gpu->allocate(std::size_t{1} << 20U);
    const Buffer output = gpu->allocate(input.size());
    const auto team = open_nccl(group, *gpu, {});
    const auto check = [&](const Operation& operation) {
      const Pattern pattern{operation, group.size(), group.self(), 1};
      const std::size_t bytes = operation.buffer_bytes(group.size());
      pattern.fill_input(*gpu, input.bytes().first(bytes));
      pattern.poison_output(*gpu, output.bytes().first(bytes));
      team->run(operation, input.data(), output.data());
      EXPECT_EQ(pattern.count_wrong(*gpu, output.bytes().first(bytes)), 0)
          << name(operation.collective) << " " << name(operation.type) << " " << name(operation.op);
    };
    for (const Datatype type : all_values<Datatype>()) {
      check({Collective::alltoall, 1031, type});
      for (const ReduceOp op : all_values<ReduceOp>()) check({Collective::allreduce, 1031, type, op});
    }
  });
}

}  // namespace
}  // namespace coll
