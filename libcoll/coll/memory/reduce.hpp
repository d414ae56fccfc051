#pragma once

#include <cstddef>
#include <span>

#include "coll/collective.hpp"

// The arithmetic of host memory, in the widest vectors that the running processor has.
namespace coll {

void reduce_on_cpu(Datatype type, ReduceOp op, std::span<std::byte> target, const std::byte* a,
                   const std::byte* b);
void divide_on_cpu(Datatype type, std::span<std::byte> data, int divisor);

}  // namespace coll
