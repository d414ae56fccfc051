#include "fabricprobe/job/bench.hpp"

#include <algorithm>
#include <chrono>
#include <memory>

#include "coll/algorithms/catalog.hpp"
#include "coll/executor/barrier.hpp"
#include "coll/memory/pattern.hpp"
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

TrialResult Bench::run(const Trial& trial) {
  const coll::Memory& memory = *memory_;
  const coll::Group group(*transport_, trial.members);
  const auto output = at_least(output_, trial.operation.output_bytes(group.size()));
  const auto input = trial.in_place ? output : at_least(input_, trial.operation.input_bytes(group.size()));
  coll::Barrier barrier(group, patience_);
  barrier.wait();  // Binding may block, so first find out with a deadline that everyone is there.
  Runner runner = foreign_ ? foreign_(trial, input, output) : Runner();
  if (!runner) {
    const auto schedule =
        trial.schedule ? trial.schedule
                       : coll::make_schedule(trial.operation.collective, trial.algorithm, trial.locality);
    plan_.emplace(*schedule, trial.operation, group, input, output,
                  coll::PlanOptions{trial.pipelining, trial.pacing, patience_, trial.time_flows}, memory);
    runner = [this] { plan_->run(); };
  }

  const coll::Pattern pattern{trial.operation, group.size(), group.self(), trial.seed};
  std::size_t wrong = 0;
  const auto prepare = [&] {
    pattern.fill_input(memory, input);
    if (trial.check && !trial.in_place) pattern.poison_output(memory, output);
  };
  const auto check = [&] {
    if (trial.check) wrong = std::max(wrong, pattern.count_wrong(memory, output));
  };

  TrialResult result{.batch = trial.batch};
  prepare();
  if (trial.warmups > 0) {
    const double first = time_runs(runner, 1, barrier);
    check();
    for (int i = 1; i < trial.warmups; ++i) time_runs(runner, 1, barrier);
    if (result.batch == 0) result.batch = choose_batch(runner, first, barrier);
  }
  result.batch = std::max(result.batch, 1);
  for (int i = 0; i < trial.samples; ++i) result.seconds.push_back(time_runs(runner, result.batch, barrier));
  // In place, each run has fed on the result of the one before.
  if (!trial.in_place) check();

  if (plan_ && trial.time_flows) result.receive_seconds = {plan_->receive_seconds()};
  plan_.reset();
  if (wrong > 0) result.wrong.emplace_back(transport_->self(), wrong);
  return result;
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
    PairResult result = connected ? timer.result() : PairResult{PairResult::Outcome::untried};
    if (dynamic_cast<const coll::Timeout*>(&error) == nullptr) result.error = error.what();
    return {result, /*gave_up=*/true};
  }
}

}  // namespace fabricprobe
