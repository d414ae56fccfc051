#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <tuple>

#include "coll/collective.hpp"
#include "coll/error.hpp"

namespace coll {

/// What a collective does with blocks of `Operation::count` elements.
struct Traits {
  std::string_view name;
  std::string_view msccl_name;
  std::string_view default_algorithm;
  bool reduces = false;    ///< The output combines a block of every rank.
  bool scatters = false;   ///< The input has a block for each rank, and not one for all.
  bool gathers = false;    ///< The output has a block from each rank, and not just one.
  bool all_pairs = false;  ///< Both: each rank has a block of its own for every other.

  [[nodiscard]] constexpr int input_blocks(int ranks) const { return scatters ? ranks : 1; }
  [[nodiscard]] constexpr int output_blocks(int ranks) const { return gathers ? ranks : 1; }
  [[nodiscard]] constexpr int most_blocks(int ranks) const { return scatters || gathers ? ranks : 1; }
};

inline constexpr std::array traits_table{
    Traits{"allreduce", "allreduce", "ring", true, false, false, false},
    Traits{"alltoall", "alltoall", "shift", false, true, true, true},
};
static_assert(std::ranges::all_of(traits_table, [](const Traits& row) { return row.reduces != row.gathers; }),
              "Pattern and Ledger know no other source for a block of the output");

/// A switch, so that an enumerator with no row fails the build.
constexpr const Traits& traits(Collective collective) {
  switch (collective) {
    case Collective::allreduce:
      return std::get<0>(traits_table);
    case Collective::alltoall:
      return std::get<1>(traits_table);
  }
  throw InvalidArgument("there is no such collective");
}

constexpr auto names_of(Collective /*unused*/) {
  return std::apply([](const auto&... rows) { return std::array{rows.name...}; }, traits_table);
}
/// Types and operations are spelt as in nccl-tests.
constexpr auto names_of(Datatype /*unused*/) {
  return std::to_array<std::string_view>(
      {"int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16"});
}
constexpr auto names_of(ReduceOp /*unused*/) {
  return std::to_array<std::string_view>({"sum", "prod", "min", "max", "avg"});
}
constexpr auto names_of(Pacing /*unused*/) {
  return std::to_array<std::string_view>({"free", "lockstep"});
}

/// How many blocks the larger of a rank's input and output holds.
constexpr int block_count(Collective collective, int ranks) {
  return traits(collective).most_blocks(ranks);
}

/// One call of a collective.
struct Operation {
  Collective collective = Collective::allreduce;
  /// Elements, as MPI counts them: the whole vector for allreduce, and per peer for alltoall.
  std::size_t count = 0;
  Datatype type = Datatype::float32;
  ReduceOp op = ReduceOp::sum;  ///< Ignored unless the collective reduces.

  friend bool operator==(const Operation&, const Operation&) = default;

  /// The bytes of `count` elements.
  [[nodiscard]] std::size_t block_bytes() const { return count * size_of(type); }
  [[nodiscard]] std::size_t input_bytes(int ranks) const {
    return block_bytes() * traits(collective).input_blocks(ranks);
  }
  [[nodiscard]] std::size_t output_bytes(int ranks) const {
    return block_bytes() * traits(collective).output_blocks(ranks);
  }
  /// The larger of the two, which nccl-tests calls the size.
  [[nodiscard]] std::size_t buffer_bytes(int ranks) const {
    return block_bytes() * block_count(collective, ranks);
  }
  /// Whether the output must still be divided by the number of ranks once it is added up.
  [[nodiscard]] bool averages() const { return op == ReduceOp::avg && traits(collective).reduces; }
};

}  // namespace coll
