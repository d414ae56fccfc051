#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

#include "coll/cuda/kernels.hpp"
#include "coll/cuda/runtime.hpp"
#include "coll/cuda/work.hpp"

namespace coll::cuda {
namespace {

/// The GPU converts its own 16-bit floats in one instruction, and rounds as ours do.
template <typename T>
using OnGpu = std::conditional_t<std::is_same_v<T, Float16>, __half,
                                 std::conditional_t<std::is_same_v<T, BFloat16>, __nv_bfloat16, T>>;

template <typename T>
T* as(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

template <typename T>
const T* as(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

__device__ Thread this_thread() {
  return {(std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x, std::size_t{gridDim.x} * blockDim.x};
}

template <typename Work>
__global__ void kernel(Work work) {
  share_out(this_thread(), work);
}

template <typename T>
__global__ void kernel(CountWrong<T> work, unsigned long long* wrong) {
  share_out(this_thread(), work);
  if (work.wrong > 0) atomicAdd(wrong, work.wrong);
}

/// A thread for each pack, so that as many loads are in flight as the GPU can hold.
template <typename Work, typename... Rest>
void launch(cudaStream_t stream, const Work& work, Rest... rest) {
  constexpr unsigned threads = 256;
  constexpr std::size_t most_blocks = 1U << 30U;
  const std::size_t blocks = (work.count * sizeof(*work.data) / pack_bytes / threads) + 1;
  kernel<<<static_cast<unsigned>(std::min(blocks, most_blocks)), threads, 0, stream>>>(work, rest...);
  check(cudaGetLastError());
}

}  // namespace

void start_reduce(cudaStream_t stream, Datatype type, ReduceOp op, std::span<std::byte> target,
                  const std::byte* a, const std::byte* b) {
  with_element(type, [&](auto element) {
    using T = OnGpu<decltype(element)>;
    with_reduce(op, as<T>(target.data()), target.size() / sizeof(T), as<T>(a), as<T>(b),
                [&](const auto& work) { launch(stream, work); });
  });
}

void start_divide(cudaStream_t stream, Datatype type, std::span<std::byte> data, int divisor) {
  with_element(type, [&](auto element) {
    using T = OnGpu<decltype(element)>;
    launch(stream, Divide<T>{as<T>(data.data()), data.size() / sizeof(T), divisor});
  });
}

void start_fill(cudaStream_t stream, std::span<std::byte> data, std::span<const std::byte> tile) {
  launch(stream, Fill{data.data(), data.size(), {tile.data(), tile.size()}});
}

void start_count_wrong(cudaStream_t stream, Datatype type, std::span<const std::byte> data,
                       std::span<const std::byte> tile, unsigned long long* wrong) {
  with_element(type, [&](auto element) {
    using T = Bits<decltype(element)>;
    const Tile<T> repeats{as<T>(tile.data()), tile.size() / sizeof(T)};
    launch(stream, CountWrong<T>{as<T>(data.data()), data.size() / sizeof(T), repeats}, wrong);
  });
}

}  // namespace coll::cuda
