#include "fabricprobe/job/pair_timer.hpp"

#include <algorithm>
#include <thread>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

/// In this time every rank hears the command and its partner's signal, neither of which should queue behind
/// data.
constexpr std::chrono::milliseconds lead_time(20);

}  // namespace

PairTimer::PairTimer(coll::Transport& transport, const coll::Patience& patience, const Probe& probe,
                     ProbeData& data, std::span<std::byte> target, const TrafficMeter* meter)
    : transport_(&transport),
      waiter_(patience),
      probe_(&probe),
      data_(&data),
      meter_(probe.seconds > 0 ? meter : nullptr),
      signals_(probe.pairs.size() * steps) {
  const std::size_t bytes = data.message_bytes();
  for (const Probe::Pair& pair : probe.pairs) {
    if (pair.from == transport.self()) lanes_.push_back({pair.to, pair.messages, false, target.first(bytes)});
  }
  for (const Probe::Pair& pair : probe.pairs) {
    if (pair.to != transport.self()) continue;
    lanes_.push_back({pair.from, pair.messages, true, target.first(bytes)});
    target = target.subspan(bytes);
  }
  transport.reserve(signals_.size());
}

void PairTimer::run() {
  pauses_ = {};
  switch (probe_->kind) {
    case Probe::Kind::streams:
      return stream();
    case Probe::Kind::round_trips:
      return echo();
    case Probe::Kind::greetings:
      return greet();
  }
}

std::vector<PairResult> PairTimer::results() const {
  std::vector<PairResult> results;
  for (const Lane& lane : lanes_) {
    if (lane.incoming) results.push_back(lane.result);
  }
  return results;
}

EndReport PairTimer::report() const {
  EndReport report{pauses_.seconds(), pauses_.paused_seconds(), coll::Seconds(held_up_).count(),
                   watches_[TrafficMeter::out].gbs, watches_[TrafficMeter::in].gbs};
  // A probe that was given up has not ended its watches, and a flood from elsewhere may be the reason.
  for (const auto& [way, gbs] :
       {std::pair(TrafficMeter::out, &report.sent_gbs), {TrafficMeter::in, &report.received_gbs}}) {
    if (const auto& mark = watches_.at(way).mark) *gbs = meter_->gbs_since(*mark, /*own_bytes=*/1);
  }
  return report;
}

void PairTimer::begin_watch(TrafficMeter::Way way) {
  Watch& watch = watches_.at(way);
  if (meter_ != nullptr && watch.open_lanes > 0 && !watch.mark) watch.mark = meter_->read(way);
}

void PairTimer::end_watch(TrafficMeter::Way way) {
  Watch& watch = watches_.at(way);
  // Some of this rank's own bytes may have passed before the watch began, or may still be in a buffer.
  if (watch.mark) watch.gbs = meter_->gbs_since(*watch.mark, watch.own_bytes / 4);
  watch.mark.reset();
}

void PairTimer::send(std::size_t lane, Step step) {
  const coll::Slot slot((lane * steps) + step);
  ++in_flight_;
  transport_->post_send(
      slot, lanes_[lane].partner,
      step == send_data ? data_->message(lanes_[lane].done) : std::span(signals_).subspan(slot, 1));
}

void PairTimer::receive(std::size_t lane, Step step) {
  const coll::Slot slot((lane * steps) + step);
  ++in_flight_;
  transport_->post_receive(slot, lanes_[lane].partner,
                           step == receive_data ? lanes_[lane].target : std::span(signals_).subspan(slot, 1));
}

std::span<const coll::Slot> PairTimer::poll() {
  const auto completed = transport_->poll();
  pauses_.tick();
  in_flight_ -= static_cast<int>(completed.size());
  const WorldRank awaited = lanes_.back().partner;
  if (!completed.empty()) {
    waiter_.progressed();
  } else if (!waiter_.idle(awaited)) {
    pauses_.tick();
    waiter_.give_up({awaited});
  }
  return completed;
}

void PairTimer::finish() {
  while (in_flight_ > 0) poll();
}

void PairTimer::validate(Lane& lane) {
  if (probe_->seconds <= 0) return;
  const Clock::time_point before = Clock::now();
  lane.result.wrong_bytes += data_->count_wrong(lane.target, lane.partner, lane.done - 1);
  lane.result.checked_bytes += lane.target.size();
  validating_ += Clock::now() - before;
}

void PairTimer::take_message(std::size_t lane) {
  Lane& in = lanes_[lane];
  const Clock::time_point now = Clock::now();
  // A buffer or a shaper's burst lets the first messages through faster than the link's rate.
  const int warm_up = (in.messages + 3) / 4;
  if (++in.done == warm_up) in.warmed_up = now;
  if (in.done < in.messages) {
    // A fast adapter brings data faster than a core can read it, so validation gets only a sliver of the
    // time.
    constexpr int slivers = 200;
    if (slivers * validating_ <= now - start_) validate(in);
    return receive(lane, receive_data);
  }

  const auto each_since = [&](Clock::time_point since, int messages) {
    return coll::Seconds(now - since).count() / std::max(1, messages);
  };
  // A receiver that was paused finds the data waiting for it, so a very late start is not believed.
  const Clock::time_point began = std::min(in.started, start_ + lead_time);
  in.result.outcome = PairResult::Outcome::timed;
  in.result.seconds = each_since(in.started, in.messages);
  in.result.sustained_seconds =
      std::max(each_since(began, in.messages), each_since(in.warmed_up, in.messages - warm_up));
  in.result.began = coll::Seconds(began - start_).count();
  in.result.ended = each_since(start_, 1);
  if (--watches_[TrafficMeter::in].open_lanes == 0) end_watch(TrafficMeter::in);
}

void PairTimer::send_next(std::size_t lane) {
  if (++lanes_[lane].done < lanes_[lane].messages) return send(lane, send_data);
  --watches_[TrafficMeter::out].open_lanes;
}

void PairTimer::begin_streams() {
  start_ = Clock::now() + lead_time;
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    Watch& watch = watches_.at(lanes_[lane].incoming ? TrafficMeter::in : TrafficMeter::out);
    watch.own_bytes += static_cast<double>(data_->message_bytes()) * lanes_[lane].messages;
    ++watch.open_lanes;
    if (lanes_[lane].incoming) {
      receive(lane, hear_start);
      receive(lane, receive_data);
      send(lane, tell_ready);
    } else {
      receive(lane, hear_ready);
    }
  }
}

void PairTimer::advance(std::size_t lane, Step done) {
  if (done == hear_ready || done == hear_start)
    held_up_ = std::max(held_up_, Clock::now() - start_ - lead_time);
  if (done == hear_start) {
    lanes_[lane].started = Clock::now();
    begin_watch(TrafficMeter::in);
  }
  if (done == receive_data) take_message(lane);
  if (done == send_data) send_next(lane);
}

void PairTimer::stream() {
  begin_streams();
  // A send may complete as soon as its data is in a buffer, so the port is watched for most of the planned
  // time.
  const auto sent_by = start_ + coll::Seconds(0.75 * probe_->seconds);
  const Watch& out = watches_[TrafficMeter::out];
  std::vector<std::size_t> ready;
  while (in_flight_ > 0 || !ready.empty()) {
    if (!ready.empty() && Clock::now() >= start_) {
      begin_watch(TrafficMeter::out);
      for (const std::size_t lane : ready) send(lane, tell_start);
      for (const std::size_t lane : ready) send(lane, send_data);
      ready.clear();
    }
    for (const coll::Slot slot : poll()) {
      if (slot % steps == hear_ready) ready.push_back(slot / steps);
      advance(slot / steps, static_cast<Step>(slot % steps));
    }
    if (out.mark && out.open_lanes == 0 && Clock::now() >= sent_by) end_watch(TrafficMeter::out);
  }
  if (out.mark) std::this_thread::sleep_until(sent_by);
  end_watch(TrafficMeter::out);
  for (Lane& lane : lanes_) {
    if (lane.incoming) validate(lane);
  }
}

bool PairTimer::round_trip(bool last, bool with_data) {
  const bool asks = lanes_.front().incoming;
  signals_[tell_start] = static_cast<std::byte>(last);
  receive(0, with_data ? receive_data : hear_start);
  if (!asks) finish();
  send(0, with_data ? send_data : tell_start);
  finish();
  return asks || with_data ? last : signals_[hear_start] != std::byte{0};
}

void PairTimer::echo() {
  // So much time has shown whatever is wrong with a path.
  constexpr std::chrono::milliseconds long_enough(300);
  Lane& lane = lanes_.front();
  for (const TrafficMeter::Way way : {TrafficMeter::out, TrafficMeter::in}) {
    watches_.at(way) = {.own_bytes = 4.0 * lane.messages, .open_lanes = 1};
    begin_watch(way);
  }
  // The first trip opens the connection and waits for the partner, so it is not timed.
  round_trip(/*last=*/false, /*with_data=*/false);
  start_ = Clock::now();
  const bool with_data = probe_->bytes > 0;
  std::vector<double> trips;
  for (bool last = false; !last;) {
    const auto start = Clock::now();
    const bool out_of_time = !with_data && start - start_ > long_enough;
    last = round_trip(out_of_time || std::ssize(trips) + 1 >= lane.messages, with_data);
    trips.push_back(coll::Seconds(Clock::now() - start).count());
  }
  lane.result = {PairResult::Outcome::timed, median(trips) / 2, std::ranges::max(trips)};
  for (const TrafficMeter::Way way : {TrafficMeter::out, TrafficMeter::in}) end_watch(way);
}

void PairTimer::greet() {
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane)
    lanes_[lane].incoming ? receive(lane, hear_start) : send(lane, tell_start);
  while (in_flight_ > 0) {
    for (const coll::Slot slot : poll()) lanes_[slot / steps].result.outcome = PairResult::Outcome::timed;
  }
}

}  // namespace fabricprobe
