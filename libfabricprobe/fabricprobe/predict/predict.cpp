#include "fabricprobe/predict/predict.hpp"

#include <algorithm>
#include <tuple>

#include "coll/executor/barrier.hpp"
#include "fabricprobe/predict/free_pacing.hpp"
#include "fabricprobe/predict/round_load.hpp"

namespace fabricprobe {
namespace {

/// Sums over some rounds, each run alone.
struct RoundSums {
  double seconds = 0;
  double unhindered_seconds = 0;
  double flow_seconds = 0;  ///< Over all flows, and all work.
  double flows = 0;
  LinkId busiest_link;
  int busiest_flows = 0;
};

RoundSums sum_rounds(const Traffic& traffic, const std::vector<int>& rounds) {
  struct Use {
    double delay = 0;
    double busy = 0;
    int most_flows = 0;
  };
  std::vector<Use> uses(traffic.network().fabric().links().size());
  RoundSums sums;
  RoundLoad load(traffic.network());
  for (const int round : rounds) {
    load.load(traffic, round);
    sums.seconds += load.with_hosts(load.seconds());
    sums.unhindered_seconds += load.with_hosts(load.unhindered_seconds());
    sums.flows += static_cast<double>(load.flows().flows.size());
    for (const Flow& flow : load.flows().flows) sums.flow_seconds += flow.delay + load.seconds(flow);
    for (const Work& work : load.flows().work) sums.flow_seconds += work.during + work.after;
    for (const LinkId link : load.links()) {
      Use& use = uses[link];
      if (load.hinders(link)) use.delay += load.seconds(link) - load.unhindered_seconds();
      use.busy += load.seconds(link);
      use.most_flows = std::max(use.most_flows, load.flows_on(link));
    }
  }
  const auto busiest =
      std::ranges::max_element(uses, {}, [](const Use& use) { return std::tuple(use.delay, use.busy); });
  if (busiest->busy > 0) sums.busiest_link = LinkId(busiest - uses.begin());
  sums.busiest_flows = busiest->most_flows;
  return sums;
}

/// `whole` is for all rounds of the schedule.
void predict_free(const Traffic& traffic, const RoundSums& whole, double max_transfers,
                  Prediction& prediction) {
  // Ranks drift a few rounds apart, so that neighbouring rounds meet on the links: the sample keeps them
  // together.
  constexpr double run = 8;
  constexpr double fewest_rounds = 6 * run;
  constexpr double most_transfers = 240'000;
  constexpr double steps_per_round = 32;
  constexpr std::size_t exact_work = 40'000'000;  // About a second; a sample gets a quarter.
  const double per_round = std::max(1.0, traffic.weight()) / traffic.rounds();
  const double wanted =
      std::max(max_transfers / per_round, std::min(fewest_rounds, most_transfers / per_round));
  const std::vector<int> rounds =
      sample_rounds(traffic.rounds(), wanted, static_cast<int>(std::clamp(wanted, 2.0, run)));

  const bool whole_schedule = std::ssize(rounds) == traffic.rounds();
  Flows flows;
  for (const int round : rounds) traffic.append(round, flows);
  const FreeRun simulated = simulate_free_pacing(traffic.network(), {{traffic.ranks()}}, flows,
                                                 whole_schedule ? exact_work : exact_work / 4,
                                                 whole.seconds / traffic.rounds() / steps_per_round);
  prediction.seconds = simulated.finishes[0];
  prediction.sampled |= !simulated.exact;
  if (whole_schedule) return;

  // The sample is scaled by the share of the work that it holds, not by its share of the rounds. The wait for
  // the last rank comes only once.
  prediction.sampled = true;
  const double sampled_work = sum_rounds(traffic, rounds).flow_seconds;
  prediction.seconds +=
      sampled_work > 0 ? simulated.mean_finish * (whole.flow_seconds / sampled_work - 1) : whole.seconds;
}

Prediction predict_one(const Traffic& traffic, const PredictOptions& options) {
  const std::vector<int> rounds = lockstep_rounds(traffic);
  RoundSums whole = sum_rounds(traffic, rounds);
  for (double* sum : {&whole.seconds, &whole.unhindered_seconds, &whole.flow_seconds, &whole.flows}) {
    *sum *= traffic.rounds() / static_cast<double>(rounds.size());
  }
  const double barriers = (traffic.rounds() - 1) * coll::Barrier::steps(traffic.placement().group_size()) *
                          traffic.network().latency_seconds();
  const bool lockstep = options.pacing == coll::Pacing::lockstep || traffic.needs_lockstep();
  const double waiting = lockstep ? barriers : 0;
  Prediction prediction{
      .seconds = whole.seconds + barriers,
      .lockstep_seconds = whole.seconds + barriers,
      .unhindered_seconds = whole.unhindered_seconds + waiting,
      .latency_seconds = (traffic.rounds() * traffic.network().latency_seconds()) + waiting,
      .message_seconds = whole.flows / traffic.ranks() * traffic.network().latency_seconds(),
      .busiest_link = whole.busiest_link,
      .busiest_flows = whole.busiest_flows,
      .sampled = std::ssize(rounds) < traffic.rounds()};
  if (!lockstep) predict_free(traffic, whole, options.max_exact_transfers, prediction);
  return prediction;
}

}  // namespace

Prediction predict(const Traffic& traffic, const PredictOptions& options) {
  if (!traffic.network().routing().hashes()) return predict_one(traffic, options);
  // The more flows a schedule has, the less its draws differ.
  constexpr double all_transfers = 100'000;
  const int connections = options.connections.value_or(traffic.network().connections());
  const int half = static_cast<int>(
      std::clamp(all_transfers / (1 + traffic.drawn(0, connections).weight()) / 2, 1.0, 50.0));
  std::vector<Prediction> draws;
  for (int draw = 0; draw <= 2 * half; ++draw)
    draws.push_back(predict_one(traffic.drawn(draw, connections), options));
  std::ranges::sort(draws, {}, &Prediction::seconds);

  // Which link is busiest in one draw is chance.
  Prediction usual = draws[half];
  usual.busiest_link = sum_rounds(traffic, sample_rounds(traffic.rounds(), 16, 1)).busiest_link;
  for (const Prediction& draw : draws) usual.draws.push_back(draw.seconds);
  return usual;
}

}  // namespace fabricprobe
