#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace coll {

enum class Collective : std::uint8_t { allreduce, alltoall, allgather, reduce_scatter, sendrecv };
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

constexpr std::size_t size_of(Datatype type) {
  return std::to_array<std::size_t>({1, 1, 4, 4, 8, 8, 2, 4, 8, 2}).at(static_cast<std::size_t>(type));
}

}  // namespace coll
