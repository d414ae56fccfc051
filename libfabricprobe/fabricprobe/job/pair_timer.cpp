#include "fabricprobe/job/pair_timer.hpp"

#include <algorithm>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {

PairTimer::PairTimer(coll::Transport& transport, const coll::Patience& patience,
                     std::span<const std::byte> source, std::span<std::byte> target)
    : transport_(&transport), waiter_(patience), source_(source), target_(target) {
  transport.reserve(steps);
}

void PairTimer::send(Step step, WorldRank to) {
  ++in_flight_;
  transport_->post_send(coll::Slot(+step), to,
                        step == send_data ? source_ : std::span(signals_).subspan(step, 1));
}

void PairTimer::receive(Step step, WorldRank from) {
  ++in_flight_;
  transport_->post_receive(coll::Slot(+step), from,
                           step == receive_data ? target_ : std::span(signals_).subspan(step, 1));
}

std::span<const coll::Slot> PairTimer::poll(WorldRank awaited) {
  const auto completed = transport_->poll();
  in_flight_ -= static_cast<int>(completed.size());
  if (!completed.empty()) {
    waiter_.progressed();
  } else if (!waiter_.idle(awaited)) {
    waiter_.give_up({awaited});
  }
  return completed;
}

void PairTimer::finish(WorldRank awaited) {
  while (in_flight_ > 0) poll(awaited);
}

void PairTimer::stream(const Probe::Pair* out, const Probe::Pair* in) {
  // By then every rank has heard the command and its partner's signal, neither of which should queue behind
  // data.
  const auto not_before = Clock::now() + std::chrono::milliseconds(20);
  int to_send = out != nullptr ? out->messages : 0;
  int to_receive = in != nullptr ? in->messages : 0;
  if (out != nullptr) receive(hear_ready, out->to);
  if (in != nullptr) {
    receive(hear_start, in->from);
    receive(receive_data, in->from);
    send(tell_ready, in->from);
  }

  Clock::time_point start = Clock::now();
  for (bool may_start = false; in_flight_ > 0 || may_start;) {
    if (may_start && Clock::now() >= not_before) {
      may_start = false;
      send(tell_start, out->to);
      send(send_data, out->to);
    }
    for (const coll::Slot done : poll(in != nullptr ? in->from : out->to)) {
      may_start |= done == hear_ready;
      if (done == hear_start) start = Clock::now();
      if (done == send_data && --to_send > 0) send(send_data, out->to);
      if (done != receive_data) continue;
      if (--to_receive > 0) {
        receive(receive_data, in->from);
      } else {
        result_ = {PairResult::Outcome::timed, coll::Seconds(Clock::now() - start).count() / in->messages};
      }
    }
  }
}

void PairTimer::echo(const Probe::Pair* out, const Probe::Pair* in) {
  // The first trip opens the connection and waits for the partner, so it is one more.
  for (int trip = 0; out != nullptr && trip <= out->messages; ++trip) {
    receive(receive_data, out->to);
    finish(out->to);
    send(send_data, out->to);
    finish(out->to);
  }
  if (in == nullptr) return;

  std::vector<double> trips;
  for (int trip = 0; trip <= in->messages; ++trip) {
    const auto start = Clock::now();
    receive(receive_data, in->from);
    send(send_data, in->from);
    finish(in->from);
    if (trip > 0) trips.push_back(coll::Seconds(Clock::now() - start).count());
  }
  result_ = {PairResult::Outcome::timed, median(trips) / 2, std::ranges::max(trips)};
}

}  // namespace fabricprobe
