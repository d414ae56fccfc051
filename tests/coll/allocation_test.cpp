#include <gtest/gtest.h>

#include <cstdlib>
#include <new>

#include "checked_run.hpp"
#include "coll/algorithms/catalog.hpp"
#include "coll/executor/plan.hpp"
#include "coll/names.hpp"
#include "coll/threads.hpp"

namespace {
thread_local std::size_t allocations = 0;  // NOLINT(*-non-const-global-variables)
}

// NOLINTBEGIN(*-no-malloc, *-parameter-name)
// Both forms are replaced, since the address sanitizer checks that each pairs with the delete below.
void* operator new(std::size_t bytes, const std::nothrow_t& /*unused*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept {
  std::free(memory);
}
void operator delete(void* memory, std::size_t /*unused*/) noexcept {
  std::free(memory);
}
// NOLINTEND(*-no-malloc, *-parameter-name)

namespace coll {
namespace {

void expect_no_allocation(const Group& group, Collective collective, std::string_view algorithm) {
  const Operation operation{collective, 1000, Datatype::float32, ReduceOp::avg};
  const Buffers buffers({operation, group.size(), group.self()}, Buffers::Lie::in_place);
  const std::size_t at_start = allocations;
  Plan plan(*make_schedule(collective, algorithm, group.size()), operation, group, buffers.input,
            buffers.output, {.pipelining = {.segment_bytes = 128}, .pacing = Pacing::lockstep});
  const std::size_t once_planned = allocations;
  plan.run();
  EXPECT_EQ(allocations, once_planned) << algorithm;
  EXPECT_GT(once_planned, at_start) << "the counter does not count";
}

TEST(Executor, RunningAllocatesNothing) {
  run_on_threads(5, [](Transport& transport) {
    for (const Collective collective : all_values<Collective>()) {
      for (const auto algorithm : algorithm_names(collective))
        expect_no_allocation(Group(transport), collective, algorithm);
    }
  });
}

}  // namespace
}  // namespace coll
