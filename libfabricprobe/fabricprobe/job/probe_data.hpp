#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "coll/index.hpp"
#include "coll/memory/memory.hpp"
#include "coll/random.hpp"

namespace fabricprobe {

/// What the messages of probes hold. Each sender repeats bytes of its own, mostly random, and each message
/// starts at another place in them than the one before, so that bytes which were never written are wrong too.
class ProbeData {
 public:
  /// A source is this much longer than one message.
  static constexpr std::size_t extra_bytes = 512;

  /// Fills `source`, which lies in `memory`, for the rank `self`.
  ProbeData(const coll::Memory& memory, coll::WorldRank self, std::span<std::byte> source)
      : memory_(&memory), source_(source) {
    memory.fill(source, tile_of(self, 0));
  }

  [[nodiscard]] std::size_t message_bytes() const { return source_.size() - extra_bytes; }
  [[nodiscard]] std::span<const std::byte> message(int number) const {
    return source_.subspan(shift_of(number), message_bytes());
  }
  /// In bytes.
  [[nodiscard]] std::size_t count_wrong(std::span<const std::byte> received, coll::WorldRank sender,
                                        int number) {
    return memory_->count_wrong(coll::Datatype::uint8, received, tile_of(sender, number));
  }

 private:
  /// It is a prime, so a packet that lands in the wrong place does not fit there.
  static constexpr std::size_t tile_bytes = 4099;

  static std::size_t shift_of(int number) { return number % 3 * (extra_bytes / 2); }

  /// Some faults show only on long runs of equal or of alternating bits, which real data has too.
  static std::byte byte_at(coll::WorldRank sender, std::size_t place) {
    constexpr std::size_t run_bytes = 512;
    constexpr std::array runs{std::byte{0x00}, std::byte{0xff}, std::byte{0x55}};
    return place < runs.size() * run_bytes ? runs.at(place / run_bytes)
                                           : static_cast<std::byte>(coll::mix(sender, place));
  }

  std::span<const std::byte> tile_of(coll::WorldRank sender, int number) {
    std::vector<std::byte>& bytes = tiles_[sender];
    for (std::size_t i = bytes.size(); i < tile_bytes + extra_bytes; ++i)
      bytes.push_back(byte_at(sender, i % tile_bytes));
    return std::span(bytes).subspan(shift_of(number), tile_bytes);
  }

  const coll::Memory* memory_;
  std::span<const std::byte> source_;
  std::map<coll::WorldRank, std::vector<std::byte>> tiles_;  ///< By sender.
};

}  // namespace fabricprobe
