#include "fabricprobe/job/bench.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <memory>

#include "coll/algorithms/algorithms.hpp"
#include "coll/algorithms/catalog.hpp"
#include "coll/executor/barrier.hpp"
#include "coll/memory/pattern.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/job/pair_timer.hpp"

namespace fabricprobe {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return coll::Seconds(Clock::now() - start).count();
}

/// The slowest rank's time for one of `runs` runs.
double time_runs(const Runner& runner, int runs, coll::Barrier& barrier) {
  barrier.show_life();
  barrier.wait();
  const auto start = Clock::now();
  for (int i = 0; i < runs; ++i) runner();
  return barrier.max(seconds_since(start) / runs);
}

/// Ranks leave a barrier microseconds apart, which would swamp a short collective that is timed alone.
int choose_batch(const Runner& runner, double first_seconds, coll::Barrier& barrier) {
  constexpr double sample_seconds = 1e-3;
  constexpr double surely_long = 0.1;  // The first run may have opened connections, but not for this long.
  constexpr int most = 4096;
  if (first_seconds > surely_long) return 1;
  int batch = 1;
  while (batch < most && time_runs(runner, batch, barrier) * batch < sample_seconds / 2) batch *= 4;
  return batch;
}

/// The members with which this rank runs the collective.
std::vector<WorldRank> own_group(const Trial& trial, WorldRank self) {
  const auto size = std::ssize(trial.members) / trial.groups;
  const auto first = trial.members.begin() +
                     ((std::ranges::find(trial.members, self) - trial.members.begin()) / size * size);
  return {first, first + size};
}

/// Until it is reset, the rank may take as long as set-up is allowed.
auto begin_setup(coll::WaitObserver* observer) {
  if (observer != nullptr) observer->setting_up(true);
  const auto end = [](coll::WaitObserver* told) { told->setting_up(false); };
  return std::unique_ptr<coll::WaitObserver, decltype(end)>(observer, end);
}

/// The mean for one call, over at least `seconds`.
double mean_us(const Runner& work, double seconds) {
  const auto start = Clock::now();
  for (int done = 0, more = 1;; more = done) {
    for (int i = 0; i < more; ++i) work();
    done += more;
    if (const double taken = seconds_since(start); taken >= seconds) return 1e6 * taken / done;
  }
}

double processor_seconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + (1e-9 * static_cast<double>(used.tv_nsec));
}

}  // namespace

std::span<std::byte> Bench::at_least(Store& store, std::size_t bytes) const {
  if (store.buffer.size() < bytes) {
    store.registration.reset();
    store.buffer = {};  // The two must not have to fit side by side.
    store.buffer = memory_->allocate(bytes);
    store.registration = transport_->register_memory(store.buffer.bytes(), *memory_);
  }
  return store.buffer.bytes().first(bytes);
}

Runner Bench::plan(const coll::Schedule& schedule, const Trial& trial, const coll::Group& group,
                   std::span<const std::byte> input, std::span<std::byte> output) {
  plan_.emplace(schedule, trial.operation, group, input, output,
                coll::PlanOptions{trial.pipelining, trial.pacing, patience_, trial.time_flows}, *memory_);
  return [this] { plan_->run(); };
}

TrialResult Bench::run(const Trial& trial) {
  const coll::Memory& memory = *memory_;
  const coll::Group everyone(*transport_, trial.members);
  const coll::Group group(*transport_, own_group(trial, transport_->self()));
  coll::Barrier barrier(everyone, patience_);
  barrier.wait();  // Set-up may block, so first find out with the usual deadline that everyone is there.

  auto setting_up = begin_setup(patience_.observer);
  const auto output = at_least(output_, trial.operation.output_bytes(group.size()));
  const auto input = trial.in_place ? output : at_least(input_, trial.operation.input_bytes(group.size()));
  std::shared_ptr<const coll::Schedule> schedule = trial.schedule;
  Runner runner = foreign_ ? foreign_(trial, input, output) : Runner();
  if (!runner) {
    if (!schedule)
      schedule = coll::make_schedule(trial.operation.collective, trial.algorithm, trial.locality);
    runner = plan(*schedule, trial, group, input, output);
  }
  const coll::Pattern pattern{trial.operation, group.size(), group.self(), trial.seed};
  pattern.fill_input(memory, input);
  if (trial.check && !trial.in_place) pattern.poison_output(memory, output);
  coll::Barrier(everyone, patience_.for_setup()).wait();
  // NCCL makes its connections in the first run.
  if (trial.algorithm != nccl_algorithm || trial.warmups == 0) setting_up.reset();

  std::size_t wrong = 0;
  const auto check = [&] {
    if (trial.check) wrong = std::max(wrong, pattern.count_wrong(memory, output));
  };
  TrialResult result{.batch = trial.batch};
  if (trial.warmups > 0) {
    const double first = time_runs(runner, 1, barrier);
    setting_up.reset();
    check();
    for (int i = 1; i < trial.warmups; ++i) time_runs(runner, 1, barrier);
    if (result.batch == 0) result.batch = choose_batch(runner, first, barrier);
  }
  result.batch = std::max(result.batch, 1);
  for (int i = 0; i < trial.samples; ++i) result.seconds.push_back(time_runs(runner, result.batch, barrier));
  // In place, each run has fed on the result of the one before.
  if (!trial.in_place) check();

  if (trial.time_transfers) {
    runner = plan(*coll::transfers_of(schedule, trial.locality), trial, group, input, output);
    if (trial.warmups > 0) time_runs(runner, 1, barrier);
    for (int i = 0; i < trial.samples; ++i)
      result.transfer_seconds.push_back(time_runs(runner, result.batch, barrier));
  }
  if (plan_ && trial.time_flows) result.receive_seconds = {plan_->receive_seconds()};
  plan_.reset();
  if (wrong > 0) result.wrong.emplace_back(transport_->self(), wrong);
  return result;
}

WorkTimes Bench::time_work(const std::vector<std::size_t>& sizes, const coll::Operation& operation) {
  const std::size_t most = std::ranges::max(sizes);
  const std::span source = at_least(input_, most);
  const std::span target = at_least(output_, most);
  constexpr std::array<std::byte, 64> zeros{};  // Stray bits can be numbers that are slow to sum.
  for (const std::span buffer : {source, target}) memory_->fill(buffer, zeros);

  // The last size lasts for many of the scheduler's turns, so that it shows whether the core is shared.
  const auto time = [&](std::size_t bytes, const Runner& work) {
    patience_.show_life();
    return bytes == most ? mean_us(work, 0.06)
                         : median({mean_us(work, 3e-4), mean_us(work, 3e-4), mean_us(work, 3e-4)});
  };
  WorkTimes times;
  for (const std::size_t bytes : sizes) {
    times.copy_us.push_back(time(bytes, [&] { memory_->copy(target.first(bytes), source.data()); }));
    const auto start = Clock::now();
    const double used = processor_seconds();
    times.sum_us.push_back(time(bytes, [&] {
      memory_->reduce(operation.type, operation.op, target.first(bytes), target.data(), source.data());
    }));
    times.core_share = (processor_seconds() - used) / seconds_since(start);
  }
  return times;
}

ProbeReply Bench::run(const Probe& probe) {
  const Probe::Pair* out = nullptr;
  const Probe::Pair* in = nullptr;
  std::vector<WorldRank> partners;
  for (const Probe::Pair& pair : probe.pairs) {
    if (pair.from == transport_->self()) partners.push_back((out = &pair)->to);
    if (pair.to == transport_->self()) partners.push_back((in = &pair)->from);
  }
  if (partners.empty()) return {};

  coll::Patience patience = patience_;
  if (probe.deadline > 0) patience.timeout = std::min(patience.timeout, coll::Seconds(probe.deadline));
  const std::size_t bytes = std::max(PairTimer::small_bytes, probe.bytes);
  PairTimer timer(*transport_, patience, at_least(input_, bytes), at_least(output_, bytes));
  bool connected = false;
  try {
    transport_->connect(partners, patience);
    connected = true;
    probe.bytes > 0 ? timer.stream(out, in) : timer.echo(out, in);
    return {timer.result()};
  } catch (const coll::TransportError& error) {
    transport_->abandon();
    // On Ethernet, an adapter that cannot find its peer's address refuses to connect.
    const bool refused = dynamic_cast<const coll::Timeout*>(&error) == nullptr;
    PairResult result = connected || refused ? timer.result() : PairResult{PairResult::Outcome::untried};
    if (refused) result.error = error.what();
    return {result, /*gave_up=*/true};
  }
}

}  // namespace fabricprobe
