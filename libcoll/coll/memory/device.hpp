#pragma once

#include "coll/index.hpp"
#include "coll/memory/memory.hpp"

namespace coll {

/// Memory that the processor cannot touch, such as a GPU's, and the engine that copies it to and from the
/// host in the background. `copy` also takes pinned memory on either side. Failures throw TransportError.
class Device : public Memory {
 public:
  /// The caller's name for a copy. It is free again once `copied` has returned true.
  using Ticket = Index<struct TicketTag>;
  enum class Direction : std::uint8_t { to_host, to_device };

  /// Host memory that the engine can reach. Throws std::bad_alloc.
  [[nodiscard]] virtual Buffer allocate_pinned(std::size_t bytes) const = 0;
  [[nodiscard]] virtual std::size_t free_bytes() const = 0;

  /// Makes tickets 0 to `tickets - 1` usable.
  virtual void reserve(std::size_t tickets) = 0;
  virtual void start_copy(Ticket ticket, Direction direction, std::span<std::byte> target,
                          const std::byte* source) = 0;
  [[nodiscard]] virtual bool copied(Ticket ticket) = 0;
};

}  // namespace coll
