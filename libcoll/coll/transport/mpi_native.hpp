#pragma once

#include <mpi.h>

#include <cstddef>

#include "coll/operation.hpp"

namespace coll {

/// The MPI library's own collective on host memory, as a control for ours. MPI has no
/// average and no 16-bit floats, so those use libcoll's kernels inside MPI's algorithm.
class NativeCollective {
 public:
  /// Throws InvalidArgument if the count exceeds MPI's `int`.
  NativeCollective(MPI_Comm comm, const Operation& operation);
  NativeCollective(const NativeCollective&) = delete;
  NativeCollective& operator=(const NativeCollective&) = delete;
  ~NativeCollective();

  /// In place if the two lie as Operation says. It blocks inside MPI, with no deadline.
  void run(const std::byte* input, std::byte* output) const;

 private:
  MPI_Comm comm_;
  Operation operation_;
  int rank_ = 0;
  int ranks_ = 0;
  MPI_Datatype type_;
  MPI_Op op_;
  bool owns_op_ = false;
};

}  // namespace coll
