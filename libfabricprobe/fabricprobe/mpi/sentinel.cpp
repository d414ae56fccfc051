#include "fabricprobe/mpi/sentinel.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "fabricprobe/error.hpp"

namespace fabricprobe {
namespace {

using coll::Seconds;
using coll::WorldRank;

constexpr int tag = 1;
constexpr int most_deputies = 4;
constexpr Seconds listen_interval{0.02};
constexpr Seconds watch_interval{1.5};

// The inquest's timetable, in seconds from the alarm.
constexpr double roll_closes = 2;
constexpr double first_report = 3;
constexpr double between_reports = 0.5;
constexpr double last_report = 6;

[[noreturn]] void abort_launch() {
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(ExitStatus::failed));
  std::_Exit(static_cast<int>(ExitStatus::failed));
}

}  // namespace

Sentinel::Sentinel(Seconds timeout, Deadman& deadman, Report report)
    : deadman_(&deadman), report_(std::move(report)) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  self_ = WorldRank(rank);
  const int deputies = std::min(size, most_deputies);
  for (int i = 0; i < deputies; ++i) {
    // An even stride would give them all the same place on their leaves, and so the same uplinks.
    deputies_.emplace_back((i * size / deputies) + std::min(i, (size / deputies) - 1));
    if (deputies_.back() == self_) deputy_index_ = i;
  }
  inquest_ = {.activity = start_up,
              .timeout = timeout,
              .hosts = std::vector<std::string>(size),
              .calls = {{self_, std::vector<bool>(size, true)}},
              .waits_for = std::vector<WorldRank>(size)};
}

void Sentinel::set_hosts(std::vector<std::string> hosts) {
  inquest_.hosts = std::move(hosts);
  hosts_known_ = std::ranges::count(inquest_.hosts, "") == 0;
}

void Sentinel::set_activity(std::string activity, bool blocking) {
  inquest_.activity = std::move(activity);
  blocking_ = blocking;
}

void Sentinel::send(WorldRank to, Word word, std::vector<int> payload) {
  payload.push_back(static_cast<int>(word));
  Outgoing& out = outgoing_.emplace_back(Outgoing{std::move(payload)});
  MPI_Isend(out.message.data(), static_cast<int>(out.message.size()), MPI_INT, to, tag, MPI_COMM_WORLD,
            &out.request);
}

void Sentinel::listen() {
  deadman_->kick();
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

void Sentinel::hear(WorldRank from, Word word, const std::vector<int>& payload) {
  std::vector<bool>& answered = inquest_.calls.front().answered;
  switch (word) {
    case Word::call:
      called_ = true;
      return send(from, Word::answer, {awaited_});
    case Word::answer:
      unanswered_ -= answered[from] ? 0 : 1;
      answered[from] = true;
      inquest_.waits_for[from] = WorldRank(payload.at(0));
      while (auto asker = askers_.extract(from)) send(asker.mapped(), Word::vouch, {from});
      return;
    case Word::alarm:
      alarmed_ = true;
      return;
    case Word::roll:
      // The caller comes first, and then those that were silent. Passing it on gets it round a cut link.
      if (std::ranges::count(inquest_.calls, WorldRank(payload.at(0)), &RollCall::caller) > 0) return;
      inquest_.calls.push_back({WorldRank(payload[0]), std::vector<bool>(inquest_.hosts.size(), true)});
      for (const int silent : std::span(payload).subspan(1))
        inquest_.calls.back().answered.at(silent) = false;
      return tell_deputies(Word::roll, payload);
    case Word::ask:
      askers_.emplace(payload.at(0), from);
      return send(WorldRank(payload[0]), Word::call);
    case Word::vouch:
      inquest_.vouched.emplace(payload.at(0));
      return;
    case Word::broken:
      inquest_.breaks.push_back({from, WorldRank(payload.at(0)), {payload.begin() + 1, payload.end()}});
      return;
    case Word::end:
      std::this_thread::sleep_for(Seconds(3));
      abort_launch();
  }
}

void Sentinel::listen_until(Clock::time_point start, double seconds, const std::function<bool()>& enough) {
  using namespace std::chrono_literals;
  while (Clock::now() - start < Seconds(seconds) && !(enough && enough())) {
    listen();
    std::this_thread::sleep_for(1ms);
  }
}

void Sentinel::call(WorldRank rank) {
  last_called_ = Clock::now();
  if (rank == self_ || !inquest_.calls.front().answered[rank]) return;
  inquest_.calls.front().answered[rank] = false;
  ++unanswered_;
  send(rank, Word::call);
}

void Sentinel::waiting(WorldRank peer, Clock::time_point now) {
  awaited_ = peer;
  if (now - last_listened_ < listen_interval) return;
  listen();
  if (alarmed_) hold_inquest();
}

void Sentinel::keep_watch(Clock::time_point since) {
  const auto now = Clock::now();
  waiting({}, now);
  if (!hosts_known_ && now - since > inquest_.timeout) raise_alarm({});
  if (!deputy_index_ || !hosts_known_) return;
  if (unanswered_ > 0) {
    if (now - last_called_ > inquest_.timeout) raise_alarm({});
  } else if (now - std::max(since, last_called_) > watch_interval) {
    // Rank 0 watches everyone, and the other deputies watch rank 0.
    for (WorldRank rank(0); rank < (self_ == 0 ? std::ssize(inquest_.hosts) : 1); ++rank) call(rank);
  }
}

void Sentinel::raise_alarm(WorldRank peer) {
  awaited_ = peer;
  if (deputy_index_) hold_inquest();

  const auto start = Clock::now();
  for (const WorldRank deputy : deputies_) send(deputy, Word::alarm);
  // Before the ranks have exchanged names, one that is cut off is the only one to know its own.
  listen_until(start, roll_closes);
  if (hosts_known_ || called_) listen_until(start, last_report + 1);
  inquest_.calls.front().answered.assign(inquest_.hosts.size(), false);
  inquest_.calls.front().answered[self_] = true;
  report_and_abort();
}

void Sentinel::report_break(WorldRank peer, const std::string& cause) {
  inquest_.breaks.push_back({self_, peer, cause});
  std::vector<int> payload{peer};
  payload.insert(payload.end(), cause.begin(), cause.end());
  tell_deputies(Word::broken, payload);
  raise_alarm(peer);
}

void Sentinel::tell_deputies(Word word, const std::vector<int>& payload) {
  for (const WorldRank deputy : deputies_) {
    if (deputy != self_) send(deputy, word, payload);
  }
}

// A host whose link down from the spines is cut still answers on its own leaf, and the next ranks are often
// there.
void Sentinel::ask_neighbours_of(WorldRank rank) {
  for (const int step : {-1, 1}) {
    int other = rank + step;
    const auto exists = [&] { return other >= 0 && other < std::ssize(inquest_.hosts); };
    while (exists() && inquest_.hosts[other] == inquest_.hosts[rank]) other += step;
    if (exists() && other != self_ && inquest_.calls.front().answered[other])
      send(WorldRank(other), Word::ask, {rank});
  }
}

void Sentinel::hold_inquest() {
  const auto start = Clock::now();
  tell_deputies(Word::alarm, {});
  inquest_.waits_for[self_] = awaited_;
  for (const WorldRank rank : ids<WorldRank>(inquest_.hosts)) call(rank);
  listen_until(start, roll_closes, [&] { return unanswered_ == 0; });

  std::vector<int> roll{self_};
  for (const WorldRank rank : ids<WorldRank>(inquest_.hosts)) {
    if (inquest_.calls.front().answered[rank]) continue;
    roll.push_back(rank);
    if (hosts_known_) ask_neighbours_of(rank);
  }
  tell_deputies(Word::roll, roll);
  if (!hosts_known_ && !inquest_.quorate()) report_and_abort();

  listen_until(start, first_report + (hosts_known_ ? 0 : 1) + (between_reports * deputy_index_.value_or(0)));
  const auto seniors = std::span(deputies_).first(deputy_index_.value_or(0));
  const bool outranked =
      std::ranges::any_of(seniors, [&](WorldRank deputy) { return inquest_.heard(deputy); });
  if (outranked || !inquest_.quorate()) listen_until(start, last_report + (outranked ? 1 : 0));
  report_and_abort();
}

void Sentinel::report_and_abort() {
  const std::vector<bool> heard = inquest_.calls.front().answered;
  if (blocking_ && unanswered_ > 1) inquest_.calls.clear();
  report_(inquest_);
  // A rank of Open MPI 5 that polls while its peers die aborts with a status of its own, which may win.
  for (const WorldRank rank : ids<WorldRank>(heard)) {
    if (rank != self_ && heard[rank]) send(rank, Word::end);
  }
  std::this_thread::sleep_for(Seconds(0.1));
  abort_launch();
}

}  // namespace fabricprobe
