#include "fabricprobe/mpi/watchdog.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "fabricprobe/base/error.hpp"

namespace fabricprobe {
namespace {

using coll::Seconds;
using coll::WorldRank;

constexpr int tag = 1;
constexpr int most_monitors = 4;
constexpr Seconds listen_interval{0.02};
constexpr Seconds watch_interval{1.5};

// The investigation's timetable, in seconds from the alarm.
constexpr double roll_closes = 2;
constexpr double first_report = 3;
constexpr double between_reports = 0.5;
constexpr double last_report = 6;

[[noreturn]] void abort_now() {
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(ExitStatus::failed));
  std::_Exit(static_cast<int>(ExitStatus::failed));
}

}  // namespace

Watchdog::Watchdog(Seconds timeout, StallTimer& stall_timer, Report report)
    : stall_timer_(&stall_timer), report_(std::move(report)) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  self_ = WorldRank(rank);
  const int monitors = std::min(size, most_monitors);
  for (int i = 0; i < monitors; ++i) {
    // An even stride would give them all the same place on their leaves, and so the same uplinks.
    monitors_.emplace_back((i * size / monitors) + std::min(i, (size / monitors) - 1));
    if (monitors_.back() == self_) monitor_index_ = i;
  }
  state_ = {.activity = start_up,
            .timeout = timeout,
            .hosts = std::vector<std::string>(size),
            .calls = {{self_, std::vector<bool>(size, true)}},
            .waits_for = std::vector<WorldRank>(size)};
}

void Watchdog::set_hosts(std::vector<std::string> hosts) {
  state_.hosts = std::move(hosts);
  hosts_known_ = std::ranges::count(state_.hosts, "") == 0;
}

void Watchdog::set_activity(std::string activity, bool blocking) {
  state_.activity = std::move(activity);
  blocking_ = blocking;
}

void Watchdog::send(WorldRank to, Word word, std::vector<int> payload) {
  payload.push_back(static_cast<int>(word));
  Outgoing& out = outgoing_.emplace_back(Outgoing{std::move(payload)});
  MPI_Isend(out.message.data(), static_cast<int>(out.message.size()), MPI_INT, to, tag, MPI_COMM_WORLD,
            &out.request);
}

void Watchdog::listen() {
  stall_timer_->kick();
  last_listened_ = Clock::now();
  outgoing_.remove_if([](Outgoing& out) {
    int done = 0;
    MPI_Test(&out.request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  });
  for (int arrived = 0;;) {
    MPI_Status status{};
    MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &arrived, &status);
    if (arrived == 0) return;
    int count = 0;
    MPI_Get_count(&status, MPI_INT, &count);
    std::vector<int> message(count);
    MPI_Recv(message.data(), count, MPI_INT, status.MPI_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const auto word = static_cast<Word>(message.back());
    message.pop_back();
    hear(WorldRank(status.MPI_SOURCE), word, message);
  }
}

void Watchdog::hear(WorldRank from, Word word, const std::vector<int>& payload) {
  std::vector<bool>& answered = state_.calls.front().answered;
  switch (word) {
    case Word::call:
      called_ = true;
      return send(from, Word::answer, {awaited_});
    case Word::answer:
      unanswered_ -= answered[from] ? 0 : 1;
      answered[from] = true;
      state_.waits_for[from] = WorldRank(payload.at(0));
      while (auto asker = askers_.extract(from)) send(asker.mapped(), Word::vouch, {from});
      return;
    case Word::alarm:
      alarmed_ = true;
      return;
    case Word::roll:
      // The caller comes first, and then those that were silent. Passing it on gets it round a cut link.
      if (std::ranges::count(state_.calls, WorldRank(payload.at(0)), &RollCall::caller) > 0) return;
      state_.calls.push_back({WorldRank(payload[0]), std::vector<bool>(state_.hosts.size(), true)});
      for (const int silent : std::span(payload).subspan(1)) state_.calls.back().answered.at(silent) = false;
      return tell_monitors(Word::roll, payload);
    case Word::ask:
      askers_.emplace(payload.at(0), from);
      return send(WorldRank(payload[0]), Word::call);
    case Word::vouch:
      state_.vouched.emplace(payload.at(0));
      return;
    case Word::broken:
      state_.breaks.push_back({from, WorldRank(payload.at(0)), {payload.begin() + 1, payload.end()}});
      return;
    case Word::end:
      std::this_thread::sleep_for(Seconds(3));
      abort_now();
  }
}

void Watchdog::listen_until(Clock::time_point start, double seconds, const std::function<bool()>& enough) {
  using namespace std::chrono_literals;
  while (Clock::now() - start < Seconds(seconds) && !(enough && enough())) {
    listen();
    std::this_thread::sleep_for(1ms);
  }
}

void Watchdog::call(WorldRank rank) {
  last_called_ = Clock::now();
  if (rank == self_ || !state_.calls.front().answered[rank]) return;
  state_.calls.front().answered[rank] = false;
  ++unanswered_;
  send(rank, Word::call);
}

void Watchdog::waiting(WorldRank peer, Clock::time_point now) {
  awaited_ = peer;
  if (now - last_listened_ < listen_interval) return;
  listen();
  if (alarmed_) investigate();
}

void Watchdog::keep_watch(Clock::time_point since) {
  const auto now = Clock::now();
  waiting({}, now);
  if (!hosts_known_ && now - since > state_.timeout) raise_alarm({});
  if (!monitor_index_ || !hosts_known_) return;
  if (unanswered_ > 0) {
    if (now - last_called_ > state_.timeout) raise_alarm({});
  } else if (now - std::max(since, last_called_) > watch_interval) {
    // Rank 0 watches everyone, and the other monitors watch rank 0.
    for (WorldRank rank(0); rank < (self_ == 0 ? std::ssize(state_.hosts) : 1); ++rank) call(rank);
  }
}

void Watchdog::raise_alarm(WorldRank peer) {
  awaited_ = peer;
  if (monitor_index_) investigate();

  const auto start = Clock::now();
  for (const WorldRank monitor : monitors_) send(monitor, Word::alarm);
  // Before the ranks have exchanged names, one that is cut off is the only one to know its own.
  listen_until(start, roll_closes);
  if (hosts_known_ || called_) listen_until(start, last_report + 1);
  state_.calls.front().answered.assign(state_.hosts.size(), false);
  state_.calls.front().answered[self_] = true;
  report_and_abort();
}

void Watchdog::report_break(WorldRank peer, const std::string& cause) {
  state_.breaks.push_back({self_, peer, cause});
  std::vector<int> payload{peer};
  payload.insert(payload.end(), cause.begin(), cause.end());
  tell_monitors(Word::broken, payload);
  raise_alarm(peer);
}

void Watchdog::tell_monitors(Word word, const std::vector<int>& payload) {
  for (const WorldRank monitor : monitors_) {
    if (monitor != self_) send(monitor, word, payload);
  }
}

// A host whose link down from the spines is cut still answers on its own leaf, and the next ranks are often
// there.
void Watchdog::ask_neighbours_of(WorldRank rank) {
  for (const int step : {-1, 1}) {
    int other = rank + step;
    const auto exists = [&] { return other >= 0 && other < std::ssize(state_.hosts); };
    while (exists() && state_.hosts[other] == state_.hosts[rank]) other += step;
    if (exists() && other != self_ && state_.calls.front().answered[other])
      send(WorldRank(other), Word::ask, {rank});
  }
}

void Watchdog::investigate() {
  const auto start = Clock::now();
  tell_monitors(Word::alarm, {});
  state_.waits_for[self_] = awaited_;
  for (const WorldRank rank : ids<WorldRank>(state_.hosts)) call(rank);
  listen_until(start, roll_closes, [&] { return unanswered_ == 0; });

  std::vector<int> roll{self_};
  for (const WorldRank rank : ids<WorldRank>(state_.hosts)) {
    if (state_.calls.front().answered[rank]) continue;
    roll.push_back(rank);
    if (hosts_known_) ask_neighbours_of(rank);
  }
  tell_monitors(Word::roll, roll);
  if (!hosts_known_ && !state_.heard_from_most()) report_and_abort();

  listen_until(start, first_report + (hosts_known_ ? 0 : 1) + (between_reports * monitor_index_.value_or(0)));
  const auto seniors = std::span(monitors_).first(monitor_index_.value_or(0));
  const bool outranked =
      std::ranges::any_of(seniors, [&](WorldRank monitor) { return state_.heard(monitor); });
  if (outranked || !state_.heard_from_most()) listen_until(start, last_report + (outranked ? 1 : 0));
  report_and_abort();
}

void Watchdog::report_and_abort() {
  HangState reported = state_;
  if (blocking_ && unanswered_ > 1) reported.calls.clear();
  report_(reported);
  abort_launch();
}

void Watchdog::abort_launch() {
  const std::vector<bool>& heard = state_.calls.front().answered;
  // A rank of Open MPI 5 that polls while its peers die aborts with a status of its own, which may win.
  for (const WorldRank rank : ids<WorldRank>(heard)) {
    if (rank != self_ && heard[rank]) send(rank, Word::end);
  }
  std::this_thread::sleep_for(Seconds(0.1));
  abort_now();
}

}  // namespace fabricprobe
