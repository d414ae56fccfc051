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
  if (peers_ && bytes >= direct_bytes && (operation.collective != Collective::allreduce || ranks_ == 2)) {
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
  const bool apart = std::less_equal()(input + operation.input_bytes(ranks_), output) ||
                     std::less_equal()(output + operation.output_bytes(ranks_), input);
  const bool willing = apart && (self_ != 0 || ways.current() == 0);
  const bool direct = peers_->offer(mailboxes_, willing ? input : nullptr);

  streaming_ |= direct && 2 * operation.output_bytes(ranks_) >= streamed_bytes;

  const auto start = std::chrono::steady_clock::now();
  run_way(direct, operation, input, output);
  if (apart)
    ways.record(Seconds(std::chrono::steady_clock::now() - start).count() / static_cast<double>(bytes));
}

void NodeLocal::run_way(bool direct, const Operation& operation, const std::byte* input, std::byte* output) {
  const std::size_t bytes = operation.block_bytes();
  if (operation.collective != Collective::allreduce)
    return direct ? trade_direct(operation, input, output) : trade_mailed(operation, input, output);
  direct ? reduce_direct(operation, input, {output, bytes}) : reduce_mailed(operation, input, output);
}

void NodeLocal::reduce_mailed(const Operation& operation, const std::byte* input, std::byte* output) {
  const std::size_t bytes = operation.block_bytes();
  const bool whole = ranks_ == 2 || bytes * (ranks_ - 1) <= few_bytes;
  for (std::size_t at = 0; at < bytes; at += mailboxes_.capacity()) {
    const std::span piece(output + at, std::min(mailboxes_.capacity(), bytes - at));
    whole ? reduce_whole(operation, input + at, piece) : reduce_in_parts(operation, input + at, piece);
  }
}

// A mailbox holds a piece of the input, or where that has a block for each peer, one of each in the order of
// their distance.
void NodeLocal::trade_mailed(const Operation& operation, const std::byte* input, std::byte* output) {
  const Traits& row = traits(operation.collective);
  const std::size_t block = operation.block_bytes();
  const int shown = row.scatters ? ranks_ - 1 : 1;
  const std::size_t most = mailboxes_.capacity() / shown / cache_line * cache_line;
  for (std::size_t at = 0; at < block; at += most) {
    const std::size_t bytes = std::min(most, block - at);
    const auto piece_for = [&](int rank) { return input + (row.source_block(rank) * block) + at; };
    const auto place_of = [&](int rank) { return output + (row.gathers ? rank * block : 0) + at; };
    std::byte* outgoing = mailboxes_.open(bytes * shown);
    for (int i = 0; i < shown; ++i) std::memcpy(outgoing + (i * bytes), piece_for(ahead(i + 1)), bytes);
    mailboxes_.stamp();
    if (row.gathers && place_of(self_) != piece_for(self_)) deliver(place_of(self_), piece_for(self_), bytes);
    for (int i = 0; i + 1 < ranks_; ++i) {
      const int peer = ahead(ranks_ - 1 - i);
      const std::byte* incoming = mailboxes_.await(peer) + (row.scatters ? i * bytes : 0);
      if (row.reduces) {
        reduce_on_cpu(operation.type, operation.op, {place_of(peer), bytes},
                      i == 0 ? piece_for(self_) : place_of(peer), incoming);
      } else if (row.gathers || i == 0) {
        deliver(place_of(peer), incoming, bytes);
      }
    }
  }
}

void NodeLocal::trade_direct(const Operation& operation, const std::byte* input, std::byte* output) {
  const Traits& row = traits(operation.collective);
  const std::size_t block = operation.block_bytes();
  const std::size_t own = row.source_block(self_) * block;
  for (int i = 0; i + 1 < ranks_; ++i) {
    const int peer = ahead(ranks_ - 1 - i);
    for (std::size_t at = 0; row.reduces && at < block; at += landing_.size()) {
      const std::span piece(output + at, std::min(landing_.size(), block - at));
      peers_->read(peer, own + at, landing_.bytes().first(piece.size()));
      reduce_on_cpu(operation.type, operation.op, piece, i == 0 ? input + own + at : piece.data(),
                    landing_.data());
    }
    if (row.gathers || (!row.reduces && i == 0))
      peers_->read(peer, own, {output + (row.gathers ? peer * block : 0), block});
  }
  // No rank may leave while its input is being read. Its own block fills the wait.
  mailboxes_.open(0);
  mailboxes_.stamp();
  if (row.gathers) deliver(output + (self_ * block), input + own, block);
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
