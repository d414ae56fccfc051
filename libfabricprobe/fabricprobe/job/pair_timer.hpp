#pragma once

#include <array>
#include <chrono>
#include <span>
#include <vector>

#include "coll/transport/transport.hpp"
#include "fabricprobe/inventory/traffic_meter.hpp"
#include "fabricprobe/job/pause_meter.hpp"
#include "fabricprobe/job/probe.hpp"
#include "fabricprobe/job/probe_data.hpp"

namespace fabricprobe {

/// Times one rank's pairs of a probe on one transport: those that it sends, and those that it receives. It
/// throws what the transport does, and the caller must then abandon that.
class PairTimer {
 public:
  /// The probe has only this rank's pairs. `target` holds one message of `data` for each pair that the rank
  /// receives, and at least one. `meter` may be null. It refers to its arguments.
  PairTimer(coll::Transport& transport, const coll::Patience& patience, const Probe& probe, ProbeData& data,
            std::span<std::byte> target, const TrafficMeter* meter);

  /// Sends and receives all its pairs at the same time.
  void run();

  /// For the pairs that it receives. One that has not finished is silent.
  [[nodiscard]] std::vector<PairResult> results() const;
  [[nodiscard]] EndReport report() const;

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

  /// One direction of the port, while its counters are watched.
  struct Watch {
    std::optional<TrafficMeter::Mark> mark;
    double own_bytes = 0;
    int open_lanes = 0;
    std::optional<double> gbs;
  };

  void stream();
  void begin_streams();
  void advance(std::size_t lane, Step done);
  void send_next(std::size_t lane);
  void take_message(std::size_t lane);
  void validate(Lane& lane);
  void echo();
  /// The pair's receiver asks, and its sender answers. Returns whether the asker has made it the last.
  bool round_trip(bool last, bool with_data);
  void greet();

  void begin_watch(TrafficMeter::Way way);
  void end_watch(TrafficMeter::Way way);
  void send(std::size_t lane, Step step);
  void receive(std::size_t lane, Step step);
  /// Those that have completed since the last call. Throws Timeout.
  std::span<const coll::Slot> poll();
  void finish();

  coll::Transport* transport_;
  coll::Waiter waiter_;
  const Probe* probe_;
  ProbeData* data_;
  const TrafficMeter* meter_;
  PauseMeter pauses_;
  std::vector<Lane> lanes_;         ///< The outgoing ones first.
  std::vector<std::byte> signals_;  ///< By slot.
  int in_flight_ = 0;
  Clock::time_point start_;
  Clock::duration validating_{};
  Clock::duration held_up_{};
  std::array<Watch, 2> watches_;  ///< By way.
};

}  // namespace fabricprobe
