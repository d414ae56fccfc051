#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <utility>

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

  /// The ranks whose inputs make one block of a rank's output: the first, and the one after the last. With
  /// none of the above, that is the rank before.
  [[nodiscard]] constexpr std::pair<int, int> sources(int rank, int block, int ranks) const {
    if (reduces) return {0, ranks};
    const int only = gathers ? block : (rank + ranks - 1) % ranks;
    return {only, only + 1};
  }
  /// Which block of their inputs.
  [[nodiscard]] constexpr int source_block(int rank) const { return scatters ? rank : 0; }
};

/// In the order of the enumerators.
inline constexpr std::array traits_table{
    Traits{"allreduce", "allreduce", "ring", true, false, false, false},
    Traits{"alltoall", "alltoall", "shift", false, true, true, true},
    Traits{"allgather", "allgather", "ring", false, false, true, false},
    Traits{"reduce-scatter", "reduce_scatter", "ring", true, true, false, false},
    Traits{"sendrecv", "sendrecv", "direct", false, false, false, false},
};

constexpr const Traits& traits(Collective collective) {
  return traits_table.at(static_cast<std::size_t>(collective));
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
  /// Elements, as MPI counts them: one block, which is per rank where a buffer has several.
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
  /// Where a rank's input and its output start in the one buffer of a call in place: the smaller is the
  /// rank's own block of the larger, as in NCCL.
  [[nodiscard]] std::size_t input_offset(int rank, int ranks) const {
    return input_bytes(ranks) < output_bytes(ranks) ? rank * block_bytes() : 0;
  }
  [[nodiscard]] std::size_t output_offset(int rank, int ranks) const {
    return output_bytes(ranks) < input_bytes(ranks) ? rank * block_bytes() : 0;
  }
  /// Whether the output must still be divided by the number of ranks once it is added up.
  [[nodiscard]] bool averages() const { return op == ReduceOp::avg && traits(collective).reduces; }
};

}  // namespace coll
