#include "fabricprobe/predict/neighbour.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "coll/algorithms/algorithms.hpp"
#include "coll/algorithms/catalog.hpp"
#include "coll/executor/barrier.hpp"
#include "coll/names.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/predict/free_pacing.hpp"
#include "fabricprobe/predict/round_load.hpp"

namespace fabricprobe {
namespace {

/// Some of a traffic's rounds, to be run over and over.
class Cycle {
 public:
  Cycle(const Traffic& traffic, coll::Pacing pacing) : party{traffic.ranks()}, traffic_(&traffic) {
    constexpr double most_transfers = 20'000;
    constexpr double steps_per_round = 16;
    rounds_ = sample_rounds(traffic.rounds(),
                            most_transfers / std::max(1.0, traffic.weight()) * traffic.rounds(), 1);
    if (pacing == coll::Pacing::lockstep || traffic.needs_lockstep())
      party.barrier =
          coll::Barrier::steps(traffic.placement().group_size()) * traffic.network().latency_seconds();
    Flows once;
    append(1, 0, 1, once);
    flows = static_cast<double>(once.flows.size());
    RoundLoad load(traffic.network());
    load.load(traffic, rounds_.front());
    step = load.unhindered_seconds() / steps_per_round;
    seconds = simulate(traffic.network(), {party}, once, step).finishes[0];
  }

  /// With ranks that are numbered from `first`, and `scale` times the bytes.
  void append(int times, int first, double scale, Flows& all) const {
    for (int round = 0; round < times * std::ssize(rounds_); ++round) {
      const std::size_t flows_before = all.flows.size();
      const std::size_t work_before = all.work.size();
      traffic_->append(rounds_[round % rounds_.size()], round, all);
      for (Flow& flow : std::span(all.flows).subspan(flows_before)) {
        flow.from = coll::Rank(flow.from + first);
        flow.to = coll::Rank(flow.to + first);
        flow.bytes *= scale;
      }
      for (Work& work : std::span(all.work).subspan(work_before)) work.rank = coll::Rank(work.rank + first);
    }
  }

  /// Rates are solved only every `step` seconds once that has become much work.
  static FreeRun simulate(const Network& network, const std::vector<Party>& parties, const Flows& flows,
                          double step) {
    constexpr std::size_t exact_work = 10'000'000;
    return simulate_free_pacing(network, parties, flows, exact_work, step);
  }

  Party party;
  double flows = 0;
  double seconds = 0;  ///< Alone.
  double step = 0;

 private:
  const Traffic* traffic_;
  std::vector<int> rounds_;
};

double slowdown_beside(const Traffic& own, const Traffic& other, coll::Pacing pacing) {
  constexpr double most_flows = 60'000;
  constexpr int most_laps = 64;
  const Cycle ours(own, pacing);
  const Cycle theirs(other, pacing);
  // Ours meets all their rounds, as far as that can be afforded, and theirs grow if they would be too many.
  const auto times = static_cast<int>(
      std::clamp(2 * theirs.seconds / ours.seconds, 1.0, std::max(1.0, most_flows / ours.flows)));
  const double scale =
      std::max(1.0, ours.seconds * times / theirs.seconds / std::max(1.0, most_flows / theirs.flows));
  Flows flows;
  ours.append(times, 0, 1, flows);
  const double alone = Cycle::simulate(own.network(), {ours.party}, flows, ours.step).finishes[0];

  const double enough = alone / (scale * theirs.seconds);
  for (int margin = 2;; margin *= 2) {
    Flows both = flows;
    theirs.append(static_cast<int>(std::ceil(margin * enough)), ours.party.ranks, scale, both);
    const FreeRun run = Cycle::simulate(own.network(), {ours.party, theirs.party}, both, ours.step);
    if (run.finishes[1] >= run.finishes[0] || margin == most_laps) return run.finishes[0] / alone;
  }
}

}  // namespace

std::string Neighbour::algorithm(int per_node) const {
  if (incast) return std::string(incast_algorithm);
  return Dimension{.collective = collective, .groups = {static_cast<int>(hosts.size()) * per_node}}
      .usual_algorithm(per_node);
}

std::string Neighbour::describe() const {
  return fmt::format("{} on {}", incast ? incast_algorithm : coll::name(collective), brief_hostlist(hosts));
}

Phase Neighbour::plan(const Network& network, int per_node, std::optional<std::size_t> bytes) const {
  Phase phase = plan_phase(network, {network.fabric().resolve(hosts), per_node},
                           {.collective = collective, .bytes = bytes}, coll::Pacing::free);
  phase.algorithm = algorithm(per_node);
  phase.schedule = neighbour_schedule(collective, phase.algorithm,
                                      plain_locality(static_cast<int>(hosts.size()), per_node));
  return phase;
}

std::unique_ptr<coll::Schedule> neighbour_schedule(coll::Collective collective, std::string_view algorithm,
                                                   const coll::Locality& locality) {
  return algorithm == incast_algorithm ? coll::incast(locality.ranks)
                                       : coll::make_schedule(collective, algorithm, locality);
}

std::vector<double> link_demand(const Traffic& traffic) {
  constexpr double most_transfers = 1U << 19U;
  std::vector<double> demand(traffic.network().fabric().links().size());
  double seconds = 0;
  RoundLoad load(traffic.network());
  for (const int round : sample_rounds(
           traffic.rounds(), most_transfers / std::max(1.0, traffic.weight()) * traffic.rounds(), 1)) {
    load.load(traffic, round);
    seconds += load.unhindered_seconds();
    for (const LinkId link : load.links()) demand[link] += load.seconds(link);
  }
  for (double& share : demand) share = share > 0 ? share / seconds : 0;
  return demand;
}

Interference interference(const Traffic& own, const Traffic& other, coll::Pacing pacing) {
  const std::vector<double> ours = link_demand(own);
  const std::vector<double> theirs = link_demand(other);
  Interference found;
  for (const LinkId link : ids<LinkId>(ours)) {
    const LinkId traced = own.network().routing().stand_in(link);
    if (ours[traced] > 0 && theirs[traced] > 0) found.links.push_back({link, ours[traced], theirs[traced]});
  }
  std::ranges::stable_sort(found.links, std::greater(), [](const Interference::SharedLink& shared) {
    return std::lround(1000 * (shared.own + shared.other));
  });
  if (!found.links.empty()) found.slowdown = std::max(1.0, slowdown_beside(own, other, pacing));
  return found;
}

}  // namespace fabricprobe
