#include "fabricprobe/job/bench.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <set>

#include "coll/algorithms/catalog.hpp"
#include "coll/executor/barrier.hpp"
#include "coll/executor/plan.hpp"
#include "coll/memory/pattern.hpp"
#include "fabricprobe/base/statistics.hpp"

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
  std::optional<coll::Plan> plan;
  Runner runner = foreign_ ? foreign_(trial, input, output) : Runner();
  if (!runner) {
    const auto schedule =
        trial.schedule ? trial.schedule
                       : coll::make_schedule(trial.operation.collective, trial.algorithm, trial.locality);
    plan.emplace(*schedule, trial.operation, group, input, output,
                 coll::PlanOptions{trial.pipelining, trial.pacing, patience_, trial.time_flows}, memory);
    runner = [&plan] { plan->run(); };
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

  if (plan && trial.time_flows) result.receive_seconds = {plan->receive_seconds()};
  if (wrong > 0) result.wrong.emplace_back(transport_->self(), wrong);
  return result;
}

/// Returns how long the receive took.
double Bench::transfer(std::optional<WorldRank> to, std::optional<WorldRank> from, std::size_t bytes) {
  constexpr coll::Slot receiving(0);
  constexpr coll::Slot sending(1);
  const auto start = Clock::now();
  if (from) transport_->post_receive(receiving, *from, output_.buffer.bytes().first(bytes));
  if (to) transport_->post_send(sending, *to, input_.buffer.bytes().first(bytes));
  double seconds = 0;
  for (coll::Waiter waiter(patience_); from || to;) {
    const auto completed = transport_->poll();
    for (const coll::Slot slot : completed) {
      if (slot == receiving) seconds = seconds_since(start);
      (slot == receiving ? from : to).reset();
    }
    if (completed.empty() && !waiter.idle(from ? *from : *to)) {
      transport_->abandon();
      waiter.give_up({from ? *from : *to});
    }
  }
  return seconds;
}

std::optional<double> Bench::run(const Probe& probe) {
  std::set<WorldRank> members;
  std::optional<WorldRank> to;
  std::optional<WorldRank> from;
  std::vector<WorldRank> partners;
  for (const Probe::Pair& pair : probe.pairs) {
    members.insert({pair.from, pair.to});
    if (pair.from == transport_->self()) to = partners.emplace_back(pair.to);
    if (pair.to == transport_->self()) from = partners.emplace_back(pair.from);
  }
  if (partners.empty()) return std::nullopt;

  constexpr std::size_t small = 8;
  at_least(input_, std::max(small, probe.bytes));
  at_least(output_, std::max(small, probe.bytes));
  coll::Barrier barrier(coll::Group(*transport_, {members.begin(), members.end()}), patience_);
  transport_->connect(partners, patience_);
  transfer(to, from, small);  // MPI opens its connections at the first message.
  barrier.wait();

  std::vector<double> seconds;
  for (int i = 0; i < probe.repeats; ++i) {
    if (probe.bytes > 0) {
      barrier.wait();
      seconds.push_back(transfer(to, from, probe.bytes));
    } else if (from) {
      seconds.push_back(transfer(from, from, small) / 2);
    } else {
      transfer(std::nullopt, to, small);
      transfer(to, std::nullopt, small);
    }
  }
  barrier.wait();  // Reports would disturb those who are still being timed.
  return from ? std::optional(median(seconds)) : std::nullopt;
}

}  // namespace fabricprobe
