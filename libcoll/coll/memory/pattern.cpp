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

template <typename Element>
Tile make_tile(const Operation& operation, const Element& element) {
  std::vector<decltype(element(0))> values(std::min(operation.count, tile_elements));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = element(i);
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

/// What `rank` puts into element `index` of an allreduce.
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

Tile allreduce_input(const Pattern& pattern) {
  return with_element(pattern.operation.type, [&]<typename T>(T /*unused*/) {
    return make_tile(pattern.operation,
                     [&](std::size_t i) { return contribution<T>(pattern, pattern.rank, i); });
  });
}

Tile allreduce_result(const Pattern& pattern) {
  const ReduceOp op = pattern.operation.op;
  return with_element(pattern.operation.type, [&]<typename T>(T /*unused*/) {
    return make_tile(pattern.operation, [&](std::size_t i) {
      T result = contribution<T>(pattern, 0, i);
      for (int rank = 1; rank < pattern.ranks; ++rank)
        result = combine(op, result, contribution<T>(pattern, rank, i));
      return op == ReduceOp::avg ? quotient(result, pattern.ranks) : result;
    });
  });
}

/// Alltoall only moves data, so any bits will do.
Tile alltoall_block(const Pattern& pattern, int from, int to) {
  Random random(mix(mix(pattern.seed, from), to));
  Tile tile(std::min(pattern.operation.count, tile_elements) * size_of(pattern.operation.type));
  std::ranges::generate(tile, [&] { return static_cast<std::byte>(random.next()); });
  return tile;
}

bool is_alltoall(const Pattern& pattern) {
  return pattern.operation.collective == Collective::alltoall;
}

Tile result_tile(const Pattern& pattern, int block) {
  return is_alltoall(pattern) ? alltoall_block(pattern, block, pattern.rank) : allreduce_result(pattern);
}

template <typename Byte, typename Visit>
void for_each_block(const Pattern& pattern, std::span<Byte> buffer, const Visit& visit) {
  const std::size_t bytes = pattern.operation.block_bytes();
  for (int block = 0; block < block_count(pattern.operation.collective, pattern.ranks); ++block) {
    visit(block, buffer.subspan(block * bytes, bytes));
  }
}

}  // namespace

void Pattern::fill_input(const Memory& memory, std::span<std::byte> input) const {
  for_each_block(*this, input, [&](int block, std::span<std::byte> data) {
    memory.fill(data, is_alltoall(*this) ? alltoall_block(*this, rank, block) : allreduce_input(*this));
  });
}

void Pattern::poison_output(const Memory& memory, std::span<std::byte> output) const {
  for_each_block(*this, output, [&](int block, std::span<std::byte> data) {
    Tile tile = result_tile(*this, block);
    for (std::byte& byte : tile) byte = ~byte;
    memory.fill(data, tile);
  });
}

std::size_t Pattern::count_wrong(const Memory& memory, std::span<const std::byte> output) const {
  std::size_t wrong = 0;
  for_each_block(*this, output, [&](int block, std::span<const std::byte> data) {
    wrong += memory.count_wrong(operation.type, data, result_tile(*this, block));
  });
  return wrong;
}

}  // namespace coll
