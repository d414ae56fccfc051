#include <algorithm>
#include <map>

#include "fabricprobe/analysis/explainers.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe::explain {
namespace {

constexpr std::size_t most_families = 6;

struct Rung {
  const Curve* series;
  const Sample* sample;
  double sent_gbs;  ///< By one node, at least.
};

Rung rung_of(const Curve& series, const Sample& sample) {
  // Between two nodes NCCL's trees and NVLS send the size once, and a ring nearly twice.
  const bool once = series.run->imported() && series.nodes == 2 && series.collective == "allreduce" &&
                    algorithm_at(*series.run, sample) != "ring";
  return {&series, &sample, once ? sample.algbw : sample.node_gbs};
}

/// The best run of each node count, at the largest size that all have.
std::vector<Rung> ladder_of(const std::vector<const Curve*>& family) {
  std::size_t bytes = SIZE_MAX;
  for (const Curve* member : family) bytes = std::min(bytes, member->samples.back().bytes);
  std::map<int, Rung> best;
  for (const Curve* member : family) {
    const Sample* sample = member->at(bytes);
    if (sample == nullptr || sample->busbw <= 0) continue;
    Rung& rung = best.try_emplace(member->nodes, rung_of(*member, *sample)).first->second;
    if (sample->busbw > rung.sample->busbw) rung = rung_of(*member, *sample);
  }
  std::vector<Rung> ladder;
  for (const auto& [nodes, rung] : best) ladder.push_back(rung);
  return ladder;
}

/// How much of the change from one node to several is the formula's.
std::string leave_one_node(const Rung& one, const Rung& more) {
  const std::string& collective = one.series->collective;
  const double before = bus_factor(collective, one.series->ranks);
  const double after = bus_factor(collective, more.series->ranks);
  std::string text = fmt::format(
      "From 1 node to {}, the busbw factor goes from {:.4g} to {:.4g}, which is {:+.1f}% from the formula "
      "alone; algbw goes from {} to {} GB/s, a real change of {:+.1f}%. ",
      more.series->nodes, before, after, 100 * ((after / before) - 1), format_figure(one.sample->algbw),
      format_figure(more.sample->algbw), 100 * ((more.sample->algbw / one.sample->algbw) - 1));
  if (collective == "allreduce" && more.sample->algbw > one.sample->algbw) {
    text +=
        "A tree can gain, because its channels then start at different GPUs and spread their load; "
        "fabricprobe explain --algo tree --one-node-algbw models that. ";
  } else if (more.sample->busbw < 0.8 * one.sample->busbw) {
    text +=
        "That much is lost as soon as the network is used, which is usual where a node's adapters are slower "
        "than the links inside it. ";
  }
  return text;
}

void explain_fall(const Rung& before, const Rung& fall, Finding& made) {
  const auto& sample = *fall.sample;
  const bool foreseen = sample.verdict == Verdict::fine || sample.verdict == Verdict::host_bound;
  made.level = foreseen ? Level::note : Level::warning;
  made.inferred +=
      fmt::format("On {} nodes each sends {}{:.0f}% less than on {}{}. ", fall.series->nodes,
                  before.sent_gbs < before.sample->node_gbs ? "at least " : "",
                  100 * (1 - (fall.sent_gbs / before.sent_gbs)), before.series->nodes, sample.caveat());
  if (sample.verdict == Verdict::collision && sample.hashed) {
    made.inferred += "The prediction allows for that: flows between leaves are hashed to the same links.";
    made.advice = "fabricprobe collisions says what more connections would gain.";
  } else if (sample.verdict == Verdict::collision) {
    made.links = {sample.busiest_link};
    made.inferred += fmt::format("The routes predict that: flows collide, worst on {}.", made.links[0]);
    made.advice = "fabricprobe collisions says whether another order cures it.";
  } else if (foreseen) {
    made.inferred += "The prediction allows for that.";
    made.advice = "Nothing in the fabric needs attention for this series.";
  } else {
    made.inferred += "The larger set has a slow host, or reaches leaves whose uplinks it shares.";
    made.advice =
        "fabricprobe collisions says whether the order explains it, and fabric-isolate finds a slow host.";
  }
}

void explain_ladder(const std::vector<Rung>& ladder, bool imported, Findings& found) {
  const Curve& first = *ladder[0].series;
  Finding made{.cause = "scaling", .details = {{"collective", first.collective}, {"order", first.order}}};
  std::vector<std::string> steps;
  std::vector<int> nodes;
  std::vector<double> busbw;
  const Rung* best = nullptr;
  const Rung* fall = nullptr;
  const Rung* before = nullptr;
  const auto compared = std::ranges::count_if(ladder, [](const Rung& rung) {
    return rung.series->nodes > 1 && rung.sent_gbs == rung.sample->node_gbs;
  });
  for (const Rung& rung : ladder) {
    steps.push_back(
        fmt::format("{} on {}", format_figure(rung.sample->busbw), counted(rung.series->nodes, "node")));
    nodes.push_back(rung.series->nodes);
    busbw.push_back(rung.sample->busbw);
    if (rung.series->nodes == 1) continue;
    if (best == nullptr || rung.sent_gbs > best->sent_gbs) best = &rung;
    if (fall == nullptr && rung.sent_gbs < 0.8 * best->sent_gbs) {
      fall = &rung;
      before = best;
    }
  }
  made.details.update({{"nodes", nodes}, {"busbw", busbw}});
  made.evidence = fmt::format("{} {}{}, at {}: busbw in GB/s is {}.", first.algo, first.collective,
                              imported ? "" : " in " + first.order + " order",
                              format_size(ladder[0].sample->bytes), fmt::join(steps, ", "));
  if (first.nodes == 1 && first.ranks > 1) made.inferred = leave_one_node(ladder[0], ladder[1]);
  if (fall != nullptr) {
    explain_fall(*before, *fall, made);
  } else {
    if (compared > 1) made.inferred += "As nodes are added, what each sends over the network holds up.";
    if (compared < 2 && first.nodes > 1)
      made.inferred +=
          "Two nodes are no yardstick for more, since a tree or NVLS sends less between them than busbw "
          "assumes.";
    made.inferred = std::string(trim(made.inferred));
    made.advice = "Go on to a node count that spans several leaves, where collisions start.";
  }
  found.push_back(std::move(made));
}

}  // namespace

void explain_scaling(const std::vector<Curve>& curves, Findings& found) {
  std::map<std::tuple<bool, SeriesKey, int, std::string>, std::vector<const Curve*>> families;
  for (const Curve& curve : curves) {
    const Run& run = *curve.run;
    if (stopped(run) || run.found("wrong-data") || curve.ranks == 0) continue;
    families[{run.imported(), curve, run.config().groups, run.config().gpu}].push_back(&curve);
  }
  std::size_t shown = 0;
  for (const auto& [key, family] : families) {
    const std::vector<Rung> ladder = ladder_of(family);
    if (ladder.size() > 1 && ++shown <= most_families) explain_ladder(ladder, std::get<bool>(key), found);
  }
}

}  // namespace fabricprobe::explain
