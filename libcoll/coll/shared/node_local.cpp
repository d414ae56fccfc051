#include "coll/shared/node_local.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "coll/memory/reduce.hpp"

namespace coll {
namespace {

constexpr std::size_t cache_line = Mailboxes::cache_line;
// Up to this many bytes from all peers, one step in which everyone adds everything beats two steps.
constexpr std::size_t few_bytes = std::size_t{8} << 10U;
// Buffers this large in all will not stay in the cache, so the output is written past it.
constexpr std::size_t streamed_bytes = std::size_t{12} << 20U;

/// Cuts a buffer into one part for each rank, at cache lines.
struct Parts {
  std::size_t bytes;
  std::size_t stride;

  Parts(std::size_t whole, int ranks)
      : bytes(whole), stride(((whole / ranks) + cache_line) / cache_line * cache_line) {}
  [[nodiscard]] std::size_t begin(int rank) const { return std::min(rank * stride, bytes); }
  [[nodiscard]] std::size_t size(int rank) const { return begin(rank + 1) - begin(rank); }
};

}  // namespace

NodeLocal::NodeLocal(Mailboxes mailboxes)
    : mailboxes_(std::move(mailboxes)), self_(mailboxes_.self()), ranks_(mailboxes_.ranks()) {}

void NodeLocal::deliver(std::byte* target, const std::byte* source, std::size_t bytes) const {
  if (streaming_) return stream_on_cpu({target, bytes}, source);
  std::memcpy(target, source, bytes);
}

void NodeLocal::run(const Operation& operation, const std::byte* input, std::byte* output) {
  const std::size_t bytes = operation.output_bytes(ranks_);
  const std::size_t given = operation.input_bytes(ranks_);
  const bool apart = std::less_equal()(input + given, output) || std::less_equal()(output + bytes, input);
  // In place, what is written has just been read into the cache, unless the output is more than the input.
  streaming_ = apart ? 2 * bytes >= streamed_bytes : bytes > given && bytes >= streamed_bytes;
  if (ranks_ == 1) {
    if (input != output) std::copy_n(input, bytes, output);
    return;
  }
  operation.collective == Collective::allreduce ? reduce(operation, input, output)
                                                : trade(operation, input, output);
  if (operation.averages()) divide_on_cpu(operation.type, {output, bytes}, ranks_);
}

void NodeLocal::reduce(const Operation& operation, const std::byte* input, std::byte* output) {
  const std::size_t bytes = operation.block_bytes();
  const bool whole = ranks_ == 2 || bytes * (ranks_ - 1) <= few_bytes;
  // Parts are rounded up to the next cache line.
  const std::size_t most = whole ? mailboxes_.capacity() : (mailboxes_.capacity_each() - cache_line) * ranks_;
  for (std::size_t at = 0; at < bytes; at += most) {
    const std::span piece(output + at, std::min(most, bytes - at));
    whole ? reduce_whole(operation, input + at, piece) : reduce_in_parts(operation, input + at, piece);
  }
}

void NodeLocal::trade(const Operation& operation, const std::byte* input, std::byte* output) {
  const Traits& row = traits(operation.collective);
  const std::size_t block = operation.block_bytes();
  // Only an allgather shows all peers the same.
  const bool alike = row.gathers && !row.scatters;
  const std::size_t most = alike ? mailboxes_.capacity() : mailboxes_.capacity_each();
  for (std::size_t at = 0; at < block; at += most) {
    const std::size_t bytes = std::min(most, block - at);
    const auto piece_for = [&](int rank) { return input + (row.source_block(rank) * block) + at; };
    const auto place_of = [&](int rank) { return output + (row.gathers ? rank * block : 0) + at; };
    if (alike) {
      std::memcpy(mailboxes_.open(bytes), input + at, bytes);
    } else {
      mailboxes_.open_each(bytes);
      for (int distance = 1; distance < (row.scatters ? ranks_ : 2); ++distance)
        std::memcpy(mailboxes_.outgoing(ahead(distance)), piece_for(ahead(distance)), bytes);
    }
    mailboxes_.stamp();
    if (row.gathers && place_of(self_) != piece_for(self_)) deliver(place_of(self_), piece_for(self_), bytes);
    for (int i = 0; i + 1 < ranks_; ++i) {
      const int peer = ahead(ranks_ - 1 - i);
      const std::byte* incoming = mailboxes_.await(peer);
      if (row.reduces) {
        reduce_on_cpu(operation.type, operation.op, {place_of(peer), bytes},
                      i == 0 ? piece_for(self_) : place_of(peer), incoming);
      } else if (row.gathers || i == 0) {
        deliver(place_of(peer), incoming, bytes);
      }
    }
  }
}

// Every rank adds all mailboxes in rank order, and so rounds alike.
void NodeLocal::reduce_whole(const Operation& operation, const std::byte* input,
                             std::span<std::byte> output) {
  std::byte* own = mailboxes_.open(output.size());
  std::memcpy(own, input, output.size());
  mailboxes_.stamp();
  // Peers are pulling the mailbox's lines away, so the input is nearer, while it lasts.
  const std::byte* mine = self_ < 2 || input != output.data() ? input : own;
  const auto version = [&](int rank) { return rank == self_ ? mine : mailboxes_.await(rank); };
  const std::byte* sum = version(0);
  for (int rank = 1; rank < ranks_; ++rank) {
    reduce_on_cpu(operation.type, operation.op, output, sum, version(rank), streaming_);
    sum = output.data();
  }
}

// Each rank adds up one part of all mailboxes, and shows the result in a second step.
void NodeLocal::reduce_in_parts(const Operation& operation, const std::byte* input,
                                std::span<std::byte> output) {
  const Parts parts(output.size(), ranks_);
  const std::size_t begin = parts.begin(self_);
  mailboxes_.open_each(parts.stride);
  for (int distance = 1; distance < ranks_; ++distance) {
    const int peer = ahead(distance);
    std::memcpy(mailboxes_.outgoing(peer), input + parts.begin(peer), parts.size(peer));
  }
  mailboxes_.stamp();
  const std::span part = output.subspan(begin, parts.size(self_));
  const std::byte* sum = input + begin;
  for (int distance = 1; distance < ranks_; ++distance) {
    reduce_on_cpu(operation.type, operation.op, part, sum, mailboxes_.await(ahead(distance)));
    sum = part.data();
  }

  std::memcpy(mailboxes_.open(parts.stride), part.data(), part.size());
  mailboxes_.stamp();
  for (int distance = 1; distance < ranks_; ++distance) {
    const int peer = ahead(distance);
    deliver(output.data() + parts.begin(peer), mailboxes_.await(peer), parts.size(peer));
  }
}

}  // namespace coll
