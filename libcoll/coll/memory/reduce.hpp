#pragma once

#include <cstddef>
#include <span>

#include "coll/operation.hpp"

// The arithmetic of host memory, in the widest vectors that the running processor has.
namespace coll {

/// `streaming` writes past the cache where it can, which is faster for a target that would not stay in it.
void reduce_on_cpu(Datatype type, ReduceOp op, std::span<std::byte> target, const std::byte* a,
                   const std::byte* b, bool streaming = false);
/// Copies past the cache.
void stream_on_cpu(std::span<std::byte> target, const std::byte* source);
void divide_on_cpu(Datatype type, std::span<std::byte> data, int divisor);

}  // namespace coll
