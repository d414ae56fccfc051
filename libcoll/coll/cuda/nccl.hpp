#pragma once

#include <memory>
#include <string>

#include "coll/executor/group.hpp"
#include "coll/memory/memory.hpp"

namespace coll {

/// NCCL's own collectives on one group, as a control for ours.
class NcclTeam {
 public:
  virtual ~NcclTeam() = default;

  /// Returns when the result is there. The buffers are the GPU's, and for alltoall they are apart. NCCL
  /// scales before it adds, which rounds, so `avg` is its sum followed by our division. Throws
  /// TransportError, or Timeout.
  virtual void run(const Operation& operation, const std::byte* input, std::byte* output) = 0;
};

/// Such as "2.21.5", of the libnccl.so.2 that the dynamic loader finds. Throws InvalidArgument if it finds
/// none, or one that is too old.
std::string nccl_version();

/// Collective over the group, whose order becomes NCCL's rank order. Each rank needs a GPU of its own, which
/// must outlive the result. It blocks inside NCCL, with no deadline.
std::unique_ptr<NcclTeam> open_nccl(const Group& group, const Memory& gpu, const Patience& patience);

}  // namespace coll
