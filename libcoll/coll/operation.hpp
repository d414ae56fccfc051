#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "coll/collective.hpp"

namespace coll {

constexpr auto names_of(Collective /*unused*/) {
  return std::to_array<std::string_view>({"allreduce", "alltoall"});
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

/// How many blocks of `Operation::count` elements a buffer holds.
constexpr int block_count(Collective collective, int ranks) {
  return collective == Collective::alltoall ? ranks : 1;
}

/// One call of a collective.
struct Operation {
  Collective collective = Collective::allreduce;
  /// Elements, as MPI counts them: the whole vector for allreduce, and per peer for alltoall.
  std::size_t count = 0;
  Datatype type = Datatype::float32;
  ReduceOp op = ReduceOp::sum;  ///< Alltoall ignores it.

  friend bool operator==(const Operation&, const Operation&) = default;

  /// The bytes of `count` elements.
  [[nodiscard]] std::size_t block_bytes() const { return count * size_of(type); }
  /// The size of one rank's input, and of its output.
  [[nodiscard]] std::size_t buffer_bytes(int ranks) const {
    return block_bytes() * block_count(collective, ranks);
  }
};

}  // namespace coll
