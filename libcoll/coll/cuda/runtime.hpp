#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>

#include "coll/error.hpp"

namespace coll::cuda {

inline void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw TransportError(std::string("the GPU failed: ") + cudaGetErrorString(status));
}

/// Takes the answer to a query about a stream or an event.
inline bool is_ready(cudaError_t status) {
  if (status == cudaErrorNotReady) return false;
  check(status);
  return true;
}

using Stream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;

/// One that does not wait for the default stream.
inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

}  // namespace coll::cuda
