#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <vector>

#include "coll/shared/mailboxes.hpp"

namespace coll {

/// Reads other ranks' private buffers through the kernel, in one copy where a mailbox takes two.
class PeerMemory {
 public:
  /// Takes two steps. Empty on every rank unless each can read all others, which containers and ptrace rules
  /// forbid.
  static std::optional<PeerMemory> open(Mailboxes& mailboxes);

  /// Takes one step, in which every rank offers a buffer to `read`. False if any offers null.
  bool offer(Mailboxes& mailboxes, const std::byte* buffer);

  /// From `offset` in the buffer that the rank last offered. Throws TransportError.
  void read(int rank, std::size_t offset, std::span<std::byte> target) const;

 private:
  struct Offer {
    pid_t process = 0;
    const std::byte* buffer = nullptr;
  };

  [[nodiscard]] bool try_read(int rank, std::size_t offset, std::span<std::byte> target) const;

  pid_t process_ = 0;
  std::vector<Offer> offers_;
};

}  // namespace coll
