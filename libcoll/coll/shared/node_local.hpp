#pragma once

#include <optional>
#include <span>

#include "coll/memory/memory.hpp"
#include "coll/shared/faster_of_two.hpp"
#include "coll/shared/peer_memory.hpp"

namespace coll {

/// Collectives among ranks that share memory, on their own private buffers.
///
/// Data goes through the mailboxes, or for larger sizes straight from a peer's buffer. The first is up to
/// twice as fast between cores that share a cache, and the second up to three times between cores that do
/// not, so each size keeps to whichever has lately been faster. Both give the same bits.
class NodeLocal {
 public:
  /// Collective. `direct` false keeps to the mailboxes, as ranks must that cannot read each other.
  explicit NodeLocal(Mailboxes mailboxes, bool direct = true);

  /// The buffers lie apart, or the smaller is all or one block of the larger. All ranks must call it alike.
  /// Throws Timeout, naming a rank of this group.
  void run(const Operation& operation, const std::byte* input, std::byte* output);

 private:
  void run_faster_way(const Operation& operation, const std::byte* input, std::byte* output);
  void run_way(bool direct, const Operation& operation, const std::byte* input, std::byte* output);
  void reduce_mailed(const Operation& operation, const std::byte* input, std::byte* output);
  void trade_mailed(const Operation& operation, const std::byte* input, std::byte* output);
  void trade_direct(const Operation& operation, const std::byte* input, std::byte* output);
  void reduce_whole(const Operation& operation, const std::byte* input, std::span<std::byte> output);
  void reduce_in_parts(const Operation& operation, const std::byte* input, std::span<std::byte> output);
  void reduce_direct(const Operation& operation, const std::byte* input, std::span<std::byte> output);

  [[nodiscard]] int ahead(int distance) const {
    return self_ + distance - (self_ + distance >= ranks_ ? ranks_ : 0);
  }
  void deliver(std::byte* target, const std::byte* source, std::size_t bytes) const;

  Mailboxes mailboxes_;
  int self_;
  int ranks_;
  std::optional<PeerMemory> peers_;
  /// By collective and power of two: direct against mailed.
  std::array<std::array<FasterOfTwo, 64>, traits_table.size()> ways_;
  Buffer landing_;
  bool streaming_ = false;  ///< Whether the current output is too large for the cache.
};

}  // namespace coll
