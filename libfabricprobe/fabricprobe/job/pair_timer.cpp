#include "fabricprobe/job/pair_timer.hpp"

#include <algorithm>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

/// In this time every rank hears the command and its partner's signal, neither of which should queue behind
/// data.
constexpr std::chrono::milliseconds lead_time(20);

}  // namespace

PairTimer::PairTimer(coll::Transport& transport, const coll::Patience& patience,
                     const std::vector<Probe::Pair>& outs, const std::vector<Probe::Pair>& ins,
                     std::span<const std::byte> source, std::span<std::byte> target)
    : transport_(&transport),
      waiter_(patience),
      source_(source),
      signals_((outs.size() + ins.size()) * steps) {
  for (const Probe::Pair& pair : outs)
    lanes_.push_back({pair.to, pair.messages, false, target.first(source.size())});
  for (const Probe::Pair& pair : ins) {
    lanes_.push_back({pair.from, pair.messages, true, target.first(source.size())});
    target = target.subspan(source.size());
  }
  transport.reserve(signals_.size());
}

std::vector<PairResult> PairTimer::results() const {
  std::vector<PairResult> results;
  for (const Lane& lane : lanes_) {
    if (lane.incoming) results.push_back(lane.result);
  }
  return results;
}

void PairTimer::send(std::size_t lane, Step step) {
  const coll::Slot slot((lane * steps) + step);
  ++in_flight_;
  transport_->post_send(slot, lanes_[lane].partner,
                        step == send_data ? source_ : std::span(signals_).subspan(slot, 1));
}

void PairTimer::receive(std::size_t lane, Step step) {
  const coll::Slot slot((lane * steps) + step);
  ++in_flight_;
  transport_->post_receive(slot, lanes_[lane].partner,
                           step == receive_data ? lanes_[lane].target : std::span(signals_).subspan(slot, 1));
}

std::span<const coll::Slot> PairTimer::poll() {
  const auto completed = transport_->poll();
  in_flight_ -= static_cast<int>(completed.size());
  const WorldRank awaited = lanes_.back().partner;
  if (!completed.empty()) {
    waiter_.progressed();
  } else if (!waiter_.idle(awaited)) {
    waiter_.give_up({awaited});
  }
  return completed;
}

void PairTimer::finish() {
  while (in_flight_ > 0) poll();
}

void PairTimer::take_message(std::size_t lane, Clock::time_point start) {
  Lane& in = lanes_[lane];
  const Clock::time_point now = Clock::now();
  // A buffer or a shaper's burst lets the first messages through faster than the link's rate.
  const int warm_up = (in.messages + 3) / 4;
  if (++in.done == warm_up) in.warmed_up = now;
  if (in.done < in.messages) return receive(lane, receive_data);

  const auto each_since = [&](Clock::time_point since, int messages) {
    return coll::Seconds(now - since).count() / std::max(1, messages);
  };
  // A receiver that was paused finds the data waiting for it, so a very late start is not believed.
  const Clock::time_point began = std::min(in.started, start + lead_time);
  in.result = {.outcome = PairResult::Outcome::timed,
               .seconds = each_since(in.started, in.messages),
               .sustained_seconds =
                   std::max(each_since(began, in.messages), each_since(in.warmed_up, in.messages - warm_up)),
               .began = coll::Seconds(began - start).count(),
               .ended = each_since(start, 1)};
}

void PairTimer::send_next(std::size_t lane) {
  if (++lanes_[lane].done < lanes_[lane].messages) send(lane, send_data);
}

void PairTimer::stream() {
  const Clock::time_point start = Clock::now() + lead_time;
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    if (lanes_[lane].incoming) {
      receive(lane, hear_start);
      receive(lane, receive_data);
      send(lane, tell_ready);
    } else {
      receive(lane, hear_ready);
    }
  }

  std::vector<std::size_t> ready;
  while (in_flight_ > 0 || !ready.empty()) {
    if (!ready.empty() && Clock::now() >= start) {
      for (const std::size_t lane : ready) send(lane, tell_start);
      for (const std::size_t lane : ready) send(lane, send_data);
      ready.clear();
    }
    for (const coll::Slot slot : poll()) {
      const std::size_t lane = slot / steps;
      const int step = slot % steps;
      if (step == hear_ready) ready.push_back(lane);
      if (step == hear_start) lanes_[lane].started = Clock::now();
      if (step == receive_data) take_message(lane, start);
      if (step == send_data) send_next(lane);
    }
  }
}

void PairTimer::echo() {
  Lane& lane = lanes_.front();
  std::vector<double> trips;
  // The first trip opens the connection and waits for the partner, so it is one more.
  for (int trip = 0; trip <= lane.messages; ++trip) {
    const auto start = Clock::now();
    receive(0, receive_data);
    if (!lane.incoming) finish();
    send(0, send_data);
    finish();
    if (trip > 0) trips.push_back(coll::Seconds(Clock::now() - start).count());
  }
  lane.result = {PairResult::Outcome::timed, median(trips) / 2, std::ranges::max(trips)};
}

}  // namespace fabricprobe
