#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "coll/operation.hpp"

// Each of these starts one kernel. All pointers are the GPU's, and `Memory` says what the kernels do.
namespace coll::cuda {

void start_reduce(cudaStream_t stream, Datatype type, ReduceOp op, std::span<std::byte> target,
                  const std::byte* a, const std::byte* b);
void start_divide(cudaStream_t stream, Datatype type, std::span<std::byte> data, int divisor);
void start_fill(cudaStream_t stream, std::span<std::byte> data, std::span<const std::byte> tile);
/// Adds to `wrong`, whose type is the one that atomicAdd takes.
void start_count_wrong(cudaStream_t stream, Datatype type, std::span<const std::byte> data,
                       std::span<const std::byte> tile, unsigned long long* wrong);

}  // namespace coll::cuda
