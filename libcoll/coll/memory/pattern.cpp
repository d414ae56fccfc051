#include "coll/memory/pattern.hpp"

#include <algorithm>
#include <vector>

#include "coll/memory/element.hpp"
#include "coll/random.hpp"

namespace coll {
namespace {

// Each block repeats one tile. The length is prime so that a misplaced chunk or segment does not line up.
constexpr std::size_t tile_elements = 1021;

using Tile = std::vector<std::byte>;

/// What `rank` puts into element `index` of a reduction.
template <typename T>
T contribution(const Pattern& pattern, std::uint64_t rank, std::uint64_t index) {
  constexpr std::uint64_t bits = std::min(exact_bits<T>(), 30);
  constexpr std::uint64_t largest = (1U << bits) - 1;
  const std::uint64_t ranks = pattern.ranks;
  const std::uint64_t random = mix(mix(pattern.seed, rank), index);
  // A narrow type has no room for every rank's share, so ranks take turns from element to element.
  const auto takes_part = [&](std::uint64_t room) { return (rank + (index * room)) % ranks < room; };

  std::int64_t value = 0;
  if (pattern.operation.op == ReduceOp::min || pattern.operation.op == ReduceOp::max) {
    value = static_cast<std::int64_t>(random % largest) - (std::is_unsigned_v<T> ? 0 : largest / 2);
  } else if (pattern.operation.op == ReduceOp::prod) {
    value = takes_part(bits / 2) ? 2 + static_cast<int>(random % 2) : 1;
  } else {
    const std::uint64_t room = std::min(ranks, largest / 3);
    value = takes_part(room) ? static_cast<std::int64_t>(1 + (random % (largest / room))) : 0;
  }
  return static_cast<T>(static_cast<Arithmetic<T>>(value));
}

/// One block of the inputs of the ranks from `first` up to, but not including, `end`, reduced.
Tile reduced_tile(const Pattern& pattern, int first, int end, int block) {
  const ReduceOp op = pattern.operation.op;
  return with_element(pattern.operation.type, [&]<typename T>(T /*unused*/) {
    std::vector<T> values(std::min(pattern.operation.count, tile_elements));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto of = [&](int rank) { return contribution<T>(pattern, rank, (block * tile_elements) + i); };
      T result = of(first);
      for (int rank = first + 1; rank < end; ++rank) result = combine(op, result, of(rank));
      values[i] = op == ReduceOp::avg ? quotient(result, end - first) : result;
    }
    const auto bytes = std::as_bytes(std::span(values));
    return Tile(bytes.begin(), bytes.end());
  });
}

Tile input_tile(const Pattern& pattern, int rank, int block) {
  if (traits(pattern.operation.collective).reduces) return reduced_tile(pattern, rank, rank + 1, block);
  // Data that is only moved may be any bits.
  Random random(mix(mix(pattern.seed, rank), block));
  Tile tile(std::min(pattern.operation.count, tile_elements) * size_of(pattern.operation.type));
  std::ranges::generate(tile, [&] { return static_cast<std::byte>(random.next()); });
  return tile;
}

Tile result_tile(const Pattern& pattern, int block) {
  const Traits& row = traits(pattern.operation.collective);
  const auto [first, end] = row.sources(pattern.rank, block, pattern.ranks);
  const int source = row.source_block(pattern.rank);
  return row.reduces ? reduced_tile(pattern, first, end, source) : input_tile(pattern, first, source);
}

auto block_of(const Pattern& pattern, auto buffer, int block) {
  return buffer.subspan(block * pattern.operation.block_bytes(), pattern.operation.block_bytes());
}

}  // namespace

void Pattern::fill_input(const Memory& memory, std::span<std::byte> input) const {
  for (int block = 0; block < traits(operation.collective).input_blocks(ranks); ++block)
    memory.fill(block_of(*this, input, block), input_tile(*this, rank, block));
}

void Pattern::poison_output(const Memory& memory, std::span<std::byte> output) const {
  for (int block = 0; block < traits(operation.collective).output_blocks(ranks); ++block) {
    Tile tile = result_tile(*this, block);
    for (std::byte& byte : tile) byte = ~byte;
    memory.fill(block_of(*this, output, block), tile);
  }
}

std::size_t Pattern::count_wrong(const Memory& memory, std::span<const std::byte> output) const {
  std::size_t wrong = 0;
  for (int block = 0; block < traits(operation.collective).output_blocks(ranks); ++block)
    wrong += memory.count_wrong(operation.type, block_of(*this, output, block), result_tile(*this, block));
  return wrong;
}

}  // namespace coll
