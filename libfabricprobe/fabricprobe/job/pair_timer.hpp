#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "coll/transport/transport.hpp"
#include "fabricprobe/job/cluster.hpp"

namespace fabricprobe {

/// Times one rank's pairs of a probe: those that it sends, and those that it receives. It throws what the
/// transport does, and the caller must then abandon that.
class PairTimer {
 public:
  static constexpr std::size_t small_bytes = 8;

  /// `source` is one message long, and `target` holds one message for each pair that the rank receives.
  PairTimer(coll::Transport& transport, const coll::Patience& patience, const std::vector<Probe::Pair>& outs,
            const std::vector<Probe::Pair>& ins, std::span<const std::byte> source,
            std::span<std::byte> target);

  /// Sends and receives all its pairs at the same time.
  void send_next(std::size_t lane);
  void stream();
  /// The rank must be in one pair. The pair's receiver asks, and its sender answers.
  void echo();

  /// For the pairs that it receives. One that has not finished is silent.
  [[nodiscard]] std::vector<PairResult> results() const;

 private:
  using Clock = std::chrono::steady_clock;
  /// The transfers of one pair that can be in flight at once.
  enum Step : std::uint8_t { tell_ready, hear_ready, tell_start, hear_start, send_data, receive_data, steps };

  struct Lane {
    WorldRank partner;
    int messages = 0;
    bool incoming = false;
    std::span<std::byte> target;
    int done = 0;
    Clock::time_point started = Clock::now();
    Clock::time_point warmed_up;
    PairResult result;
  };

  void send(std::size_t lane, Step step);
  void receive(std::size_t lane, Step step);
  void take_message(std::size_t lane, Clock::time_point start);
  /// Those that have completed since the last call. Throws Timeout.
  std::span<const coll::Slot> poll();
  void finish();

  coll::Transport* transport_;
  coll::Waiter waiter_;
  std::span<const std::byte> source_;
  std::vector<Lane> lanes_;         ///< The outgoing ones first.
  std::vector<std::byte> signals_;  ///< By slot.
  int in_flight_ = 0;
};

}  // namespace fabricprobe
