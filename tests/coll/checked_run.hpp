#pragma once

#include <gtest/gtest.h>

#include "coll/algorithms/catalog.hpp"
#include "coll/executor/plan.hpp"
#include "coll/memory/pattern.hpp"
#include "coll/names.hpp"

namespace coll {

/// A rank's buffers, with a pattern's input and a poisoned output.
struct Buffers {
  enum class Lie : std::uint8_t { apart, in_place, both_at_the_start };
  static constexpr std::array lies{Lie::apart, Lie::in_place, Lie::both_at_the_start};

  std::vector<std::byte> memory;
  std::span<std::byte> input;
  std::span<std::byte> output;

  Buffers(const Pattern& pattern, Lie lie) : memory(2 * pattern.operation.buffer_bytes(pattern.ranks)) {
    const Operation& operation = pattern.operation;
    const int place = lie == Lie::in_place ? +pattern.rank : 0;
    input = std::span(memory).subspan(operation.input_offset(place, pattern.ranks),
                                      operation.input_bytes(pattern.ranks));
    output = std::span(memory).subspan(
        lie == Lie::apart ? memory.size() / 2 : operation.output_offset(place, pattern.ranks),
        operation.output_bytes(pattern.ranks));
    pattern.poison_output(host_memory(), output);
    pattern.fill_input(host_memory(), input);
  }
};

/// Runs a collective twice through one plan, and returns the wrong elements.
inline std::size_t run_and_check(const Schedule& schedule, const Group& group, const Operation& operation,
                                 bool in_place, const PlanOptions& options = {},
                                 const Memory& memory = host_memory()) {
  const Buffer first = memory.allocate(operation.buffer_bytes(group.size()));
  const Buffer second = memory.allocate(operation.output_bytes(group.size()));
  const std::span input = first.bytes().subspan(
      in_place ? operation.input_offset(group.self(), group.size()) : 0, operation.input_bytes(group.size()));
  const std::span output =
      in_place ? first.bytes().subspan(operation.output_offset(group.self(), group.size()), second.size())
               : second.bytes();
  Plan plan(schedule, operation, group, input, output, options, memory);
  std::size_t wrong = 0;
  for (const std::uint64_t seed : {1, 2}) {
    const Pattern pattern{operation, group.size(), group.self(), seed};
    pattern.poison_output(memory, output);
    pattern.fill_input(memory, input);
    plan.run();
    wrong += pattern.count_wrong(memory, output);
  }
  return wrong;
}

inline void check_every_algorithm(const Group& group, std::size_t count, const PlanOptions& options,
                                  const Memory& memory = host_memory()) {
  for (const Collective collective : all_values<Collective>()) {
    for (const std::string_view algorithm : algorithm_names(collective)) {
      const auto schedule = make_schedule(collective, algorithm, group.size());
      for (const bool in_place : {false, true}) {
        EXPECT_EQ(run_and_check(*schedule, group, {collective, count}, in_place, options, memory), 0)
            << algorithm << ", " << group.size() << " ranks, count " << count << ", in place " << in_place;
      }
    }
  }
}

}  // namespace coll
