#pragma once

#include <cstddef>
#include <span>

#include "coll/index.hpp"

namespace coll {

/// The caller's name for a transfer in flight. It is free again once `poll` has returned it.
using Slot = Index<struct SlotTag>;

/// Moves bytes between the ranks of a launch. Messages have no tags: between two ranks, the n-th send meets
/// the n-th receive, which must have the same size. A send may stay incomplete until its receive is posted.
/// No call blocks, and only `reserve` allocates. Failures throw TransportError.
class Transport {
 public:
  static constexpr std::size_t max_message_bytes = std::size_t{1} << 30U;

  virtual ~Transport() = default;

  [[nodiscard]] virtual WorldRank self() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Makes slots 0 to `slots - 1` usable. Call it with nothing in flight.
  virtual void reserve(std::size_t slots) = 0;

  virtual void post_send(Slot slot, WorldRank to, std::span<const std::byte> data) = 0;
  virtual void post_receive(Slot slot, WorldRank from, std::span<std::byte> data) = 0;

  /// Makes progress, and returns the slots that have completed since the last call. The view lasts until the
  /// next `poll` or `reserve`.
  virtual std::span<const Slot> poll() = 0;

  /// Gives up on everything in flight, so that its buffers can be freed. The transport is then unusable.
  virtual void abandon() noexcept = 0;
};

}  // namespace coll
