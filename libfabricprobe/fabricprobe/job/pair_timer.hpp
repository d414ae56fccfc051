#pragma once

#include <array>
#include <chrono>
#include <span>

#include "coll/transport/transport.hpp"
#include "fabricprobe/job/cluster.hpp"

namespace fabricprobe {

/// Times one rank's pairs of a probe. Either of `out` and `in` may be null. It throws what the transport
/// does, and the caller must then abandon that.
class PairTimer {
 public:
  static constexpr std::size_t small_bytes = 8;

  PairTimer(coll::Transport& transport, const coll::Patience& patience, std::span<const std::byte> source,
            std::span<std::byte> target);

  /// Sends to one partner while it receives from another.
  void stream(const Probe::Pair* out, const Probe::Pair* in);
  /// The pair's receiver asks, and its sender answers.
  void echo(const Probe::Pair* out, const Probe::Pair* in);

  /// Of the pair `in`. Silent unless that has finished.
  [[nodiscard]] const PairResult& result() const { return result_; }

 private:
  using Clock = std::chrono::steady_clock;
  /// The transfers that can be in flight at once.
  enum Step : std::uint8_t { tell_ready, hear_ready, tell_start, hear_start, send_data, receive_data, steps };

  void send(Step step, WorldRank to);
  void receive(Step step, WorldRank from);
  /// Those that have completed since the last call. Throws Timeout.
  std::span<const coll::Slot> poll(WorldRank awaited);
  void finish(WorldRank awaited);

  coll::Transport* transport_;
  coll::Waiter waiter_;
  std::span<const std::byte> source_;
  std::span<std::byte> target_;
  std::array<std::byte, steps> signals_{};
  int in_flight_ = 0;
  PairResult result_;
};

}  // namespace fabricprobe
