#pragma once

#include <mpi.h>

#include <memory>
#include <optional>

#include "coll/shared/node_local.hpp"

namespace coll {

/// NodeLocal on an MPI-3 shared window.
class SharedWindow {
 public:
  /// Collective over `comm`. Null on every rank unless all of them can share memory.
  static std::unique_ptr<SharedWindow> open(MPI_Comm comm, const Patience& patience);

  SharedWindow(MPI_Win window, NodeLocal collectives)
      : window_(window), collectives_(std::move(collectives)) {}
  SharedWindow(const SharedWindow&) = delete;
  SharedWindow& operator=(const SharedWindow&) = delete;
  /// Collective.
  ~SharedWindow();

  void run(const Operation& operation, const std::byte* input, std::byte* output) {
    collectives_.run(operation, input, output);
  }

 private:
  MPI_Win window_;
  NodeLocal collectives_;
};

/// For each rank of `comm`, the lowest rank that it shares memory with. Collective.
std::vector<int> shared_memory_domains(MPI_Comm comm);

}  // namespace coll
