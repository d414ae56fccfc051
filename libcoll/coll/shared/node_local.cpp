#include "coll/shared/node_local.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "coll/memory/reduce.hpp"

namespace coll {
namespace {

constexpr std::size_t cache_line = Mailboxes::cache_line;
// Up to this many bytes from all peers, one step in which everyone adds everything beats two steps.
constexpr std::size_t few_bytes = std::size_t{8} << 10U;
// From here a second copy can cost more than a system call.
constexpr std::size_t direct_bytes = std::size_t{16} << 10U;
// An output this large will not stay in the cache, so it is written past it.
// Reading directly fills the cache with the peer's input too, so there it starts at half that size.
constexpr std::size_t streamed_bytes = std::size_t{8} << 20U;
// What one system call fetches to be added: it should still be in the core's own cache by then.
constexpr std::size_t landing_bytes = std::size_t{128} << 10U;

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

NodeLocal::NodeLocal(Mailboxes mailboxes, bool direct)
    : mailboxes_(std::move(mailboxes)),
      self_(mailboxes_.self()),
      ranks_(mailboxes_.ranks()),
      peers_(direct ? PeerMemory::open(mailboxes_) : std::nullopt),
      landing_(host_memory().allocate(landing_bytes)) {}

void NodeLocal::deliver(std::byte* target, const std::byte* source, std::size_t bytes) const {
  if (streaming_) return stream_on_cpu({target, bytes}, source);
  std::memcpy(target, source, bytes);
}

void NodeLocal::run(const Operation& operation, const std::byte* input, std::byte* output) {
  const std::size_t bytes = operation.block_bytes();
  streaming_ = operation.output_bytes(ranks_) >= streamed_bytes && input != output;
  if (ranks_ == 1) {
    if (input != output) std::copy_n(input, bytes, output);
    return;
  }
  // With more than two ranks, the two ways would add in different orders and round differently.
  if (peers_ && bytes >= direct_bytes && (!traits(operation.collective).reduces || ranks_ == 2)) {
    run_faster_way(operation, input, output);
  } else {
    run_way(/*direct=*/false, operation, input, output);
  }
  if (operation.averages()) divide_on_cpu(operation.type, {output, operation.output_bytes(ranks_)}, ranks_);
}

void NodeLocal::run_faster_way(const Operation& operation, const std::byte* input, std::byte* output) {
  const std::size_t bytes = operation.block_bytes();
  FasterOfTwo& ways = ways_.at(static_cast<std::size_t>(operation.collective)).at(std::bit_width(bytes));
  // Rank 0's timings decide, but a rank that works in place cannot leave its input to be read.
  const bool willing = input != output && (self_ != 0 || ways.current() == 0);
  const bool direct = peers_->offer(mailboxes_, willing ? input : nullptr);

  streaming_ |= direct && 2 * operation.output_bytes(ranks_) >= streamed_bytes;

  const auto start = std::chrono::steady_clock::now();
  run_way(direct, operation, input, output);
  if (input != output)
    ways.record(Seconds(std::chrono::steady_clock::now() - start).count() / static_cast<double>(bytes));
}

void NodeLocal::run_way(bool direct, const Operation& operation, const std::byte* input, std::byte* output) {
  const std::size_t bytes = operation.block_bytes();
  switch (operation.collective) {
    case Collective::allreduce:
      return direct ? reduce_direct(operation, input, {output, bytes})
                    : reduce_mailed(operation, input, output);
    case Collective::alltoall:
      return direct ? alltoall_direct(bytes, input, output) : alltoall_mailed(bytes, input, output);
  }
}

void NodeLocal::reduce_mailed(const Operation& operation, const std::byte* input, std::byte* output) {
  const std::size_t bytes = operation.block_bytes();
  const bool whole = ranks_ == 2 || bytes * (ranks_ - 1) <= few_bytes;
  for (std::size_t at = 0; at < bytes; at += mailboxes_.capacity()) {
    const std::span piece(output + at, std::min(mailboxes_.capacity(), bytes - at));
    whole ? reduce_whole(operation, input + at, piece) : reduce_in_parts(operation, input + at, piece);
  }
}

// A mailbox holds one piece for each peer, in the order of their distance.
void NodeLocal::alltoall_mailed(std::size_t block, const std::byte* input, std::byte* output) {
  const std::size_t most = mailboxes_.capacity() / (ranks_ - 1) / cache_line * cache_line;
  for (std::size_t at = 0; at < block; at += most) {
    const std::size_t bytes = std::min(most, block - at);
    const auto piece = [&](int distance) { return (ahead(distance) * block) + at; };
    std::byte* outgoing = mailboxes_.open(bytes * (ranks_ - 1));
    for (int distance = 1; distance < ranks_; ++distance)
      std::memcpy(outgoing + ((distance - 1) * bytes), input + piece(distance), bytes);
    mailboxes_.stamp();
    if (input != output) deliver(output + piece(0), input + piece(0), bytes);
    for (int distance = 1; distance < ranks_; ++distance) {
      deliver(output + piece(ranks_ - distance),
              mailboxes_.await(ahead(ranks_ - distance)) + ((distance - 1) * bytes), bytes);
    }
  }
}

void NodeLocal::alltoall_direct(std::size_t block, const std::byte* input, std::byte* output) {
  for (int distance = 1; distance < ranks_; ++distance) {
    peers_->read(ahead(distance), self_ * block, {output + (ahead(distance) * block), block});
  }
  // No rank may leave while its input is being read. Its own block fills the wait.
  mailboxes_.open(0);
  mailboxes_.stamp();
  deliver(output + (self_ * block), input + (self_ * block), block);
  for (int distance = 1; distance < ranks_; ++distance) static_cast<void>(mailboxes_.await(ahead(distance)));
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
  const std::size_t end = parts.begin(self_ + 1);
  std::byte* outgoing = mailboxes_.open(output.size());
  std::memcpy(outgoing, input, begin);
  std::memcpy(outgoing + end, input + end, output.size() - end);
  mailboxes_.stamp();
  const std::span part = output.subspan(begin, end - begin);
  const std::byte* sum = input + begin;
  for (int distance = 1; distance < ranks_; ++distance) {
    reduce_on_cpu(operation.type, operation.op, part, sum, mailboxes_.await(ahead(distance)) + begin);
    sum = part.data();
  }

  std::memcpy(mailboxes_.open(parts.stride), part.data(), part.size());
  mailboxes_.stamp();
  for (int distance = 1; distance < ranks_; ++distance) {
    const int peer = ahead(distance);
    deliver(output.data() + parts.begin(peer), mailboxes_.await(peer), parts.size(peer));
  }
}

// Each of two ranks adds up everything. As many bytes cross as if each took half, and none that were just
// written.
void NodeLocal::reduce_direct(const Operation& operation, const std::byte* input,
                              std::span<std::byte> output) {
  for (std::size_t at = 0; at < output.size(); at += landing_.size()) {
    const std::span piece = output.subspan(at, std::min(landing_.size(), output.size() - at));
    peers_->read(ahead(1), at, landing_.bytes().first(piece.size()));
    std::array<const std::byte*, 2> versions{landing_.data(), landing_.data()};
    versions.at(self_) = input + at;
    reduce_on_cpu(operation.type, operation.op, piece, versions[0], versions[1], streaming_);
  }
  mailboxes_.meet();
}

}  // namespace coll
