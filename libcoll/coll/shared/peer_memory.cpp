#include "coll/shared/peer_memory.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "coll/error.hpp"
#include "coll/random.hpp"

namespace coll {

std::optional<PeerMemory> PeerMemory::open(Mailboxes& mailboxes) {
  PeerMemory memory;
  memory.process_ = getpid();
  memory.offers_.resize(mailboxes.ranks());
  // Across PID namespaces a number may be some other process's, so it has to hold the right word too.
  const auto password = [](int rank) { return mix(0xfab, rank); };
  const std::uint64_t own = password(mailboxes.self());
  memory.offer(mailboxes, reinterpret_cast<const std::byte*>(&own));
  bool readable = true;
  for (int rank = 0; rank < mailboxes.ranks(); ++rank) {
    std::uint64_t word = 0;
    readable &=
        memory.try_read(rank, 0, std::as_writable_bytes(std::span(&word, 1))) && word == password(rank);
  }

  *mailboxes.open(1) = static_cast<std::byte>(readable);
  mailboxes.stamp();
  for (int rank = 0; rank < mailboxes.ranks(); ++rank) readable &= *mailboxes.await(rank) != std::byte{0};
  return readable ? std::optional(std::move(memory)) : std::nullopt;
}

bool PeerMemory::offer(Mailboxes& mailboxes, const std::byte* buffer) {
  const Offer own{process_, buffer};
  std::memcpy(mailboxes.open(sizeof own), &own, sizeof own);
  mailboxes.stamp();
  for (int rank = 0; rank < mailboxes.ranks(); ++rank)
    std::memcpy(&offers_[rank], mailboxes.await(rank), sizeof own);
  return std::ranges::none_of(offers_, [](const Offer& offer) { return offer.buffer == nullptr; });
}

bool PeerMemory::try_read(int rank, std::size_t offset, std::span<std::byte> target) const {
  // One call moves at most 2 GiB.
  while (!target.empty()) {
    const iovec local{target.data(), target.size()};
    const iovec remote{const_cast<std::byte*>(offers_[rank].buffer + offset), target.size()};
    const ssize_t bytes = process_vm_readv(offers_[rank].process, &local, 1, &remote, 1, 0);
    if (bytes <= 0) return false;
    target = target.subspan(bytes);
    offset += bytes;
  }
  return true;
}

void PeerMemory::read(int rank, std::size_t offset, std::span<std::byte> target) const {
  if (try_read(rank, offset, target)) return;
  throw TransportError("cannot read the buffer of rank " + std::to_string(rank) + ": " +
                       std::generic_category().message(errno));
}

}  // namespace coll
