#pragma once

#include <span>

#include "coll/operation.hpp"
#include "coll/shared/mailboxes.hpp"

namespace coll {

/// Collectives among ranks that share memory, on their own private buffers.
///
/// All data is copied twice, through the mailboxes. That takes less time than one copy by the kernel, which
/// must first pin the peer's pages, and which containers and ptrace rules forbid.
class NodeLocal {
 public:
  explicit NodeLocal(Mailboxes mailboxes);

  /// The buffers lie apart, or the smaller is all or one block of the larger. All ranks must call it alike.
  /// Throws Timeout, naming a rank of this group.
  void run(const Operation& operation, const std::byte* input, std::byte* output);

 private:
  void reduce(const Operation& operation, const std::byte* input, std::byte* output);
  void trade(const Operation& operation, const std::byte* input, std::byte* output);
  void reduce_whole(const Operation& operation, const std::byte* input, std::span<std::byte> output);
  void reduce_in_parts(const Operation& operation, const std::byte* input, std::span<std::byte> output);

  [[nodiscard]] int ahead(int distance) const {
    return self_ + distance - (self_ + distance >= ranks_ ? ranks_ : 0);
  }
  void deliver(std::byte* target, const std::byte* source, std::size_t bytes) const;

  Mailboxes mailboxes_;
  int self_;
  int ranks_;
  bool streaming_ = false;  ///< Whether the current output is too large for the cache.
};

}  // namespace coll
