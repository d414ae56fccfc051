#pragma once

#include <cstdint>
#include <span>

#include "coll/index.hpp"
#include "coll/memory/memory.hpp"
#include "coll/operation.hpp"

namespace coll {

/// Inputs for a collective whose result every rank can work out alone, bit for bit. The values are chosen so
/// that no partial result overflows or rounds, in any type and whatever the order of the reductions.
struct Pattern {
  Operation operation;
  int ranks = 1;
  Rank rank;
  std::uint64_t seed = 0;  ///< The same on every rank. A new seed makes stale data wrong.

  void fill_input(const Memory& memory, std::span<std::byte> input) const;
  /// Makes every element wrong, so that one that is never written is noticed.
  void poison_output(const Memory& memory, std::span<std::byte> output) const;
  /// How many elements of the result are wrong.
  [[nodiscard]] std::size_t count_wrong(const Memory& memory, std::span<const std::byte> output) const;
};

}  // namespace coll
