#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace coll {

enum class Collective : std::uint8_t { allreduce, alltoall };
enum class Datatype : std::uint8_t {
  int8,
  uint8,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
  bfloat16
};
enum class ReduceOp : std::uint8_t { sum, prod, min, max, avg };

/// With `free` pacing a rank moves on when its own transfers are done. With `lockstep` every rank waits for
/// the slowest at the end of each round.
enum class Pacing : std::uint8_t { free, lockstep };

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

constexpr std::size_t size_of(Datatype type) {
  return std::array<std::size_t, names_of(Datatype{}).size()>{1, 1, 4, 4, 8, 8, 2, 4, 8, 2}.at(
      static_cast<std::size_t>(type));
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
