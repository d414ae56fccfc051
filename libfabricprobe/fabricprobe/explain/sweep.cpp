#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "fabricprobe/explain/explainers.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe::explain {
namespace {

/// A series is judged by its largest size, where bandwidth counts most.
const Sample& largest(const Series* series) {
  return series->samples.back();
}

/// The fastest and the slowest order of the same test, where they are furthest apart.
void explain_orders(const Job& job, Observations& found) {
  std::map<std::string, std::vector<const Series*>> tests;
  for (const Series& s : job.series) {
    if (largest(&s).node_gbs <= 0) continue;
    tests[fmt::format("{} {} {} {} {} {} {}", s.collective, s.algo, s.type, s.op, s.means, s.ranks,
                      largest(&s).bytes)]
        .push_back(&s);
  }
  const auto rate = [](const Series* series) { return largest(series).node_gbs; };
  const Series* best = nullptr;
  const Series* worst = nullptr;
  for (const auto& [test, orders] : tests) {
    const auto [slow, fast] = std::ranges::minmax(orders, {}, rate);
    if (slow != fast && (best == nullptr || rate(fast) / rate(slow) > rate(best) / rate(worst)))
      std::tie(worst, best) = std::pair(slow, fast);
  }
  if (best == nullptr) return;

  const double gain = rate(best) / rate(worst);
  Observation& made = found.emplace_back(Observation{
      .topic = "orders",
      .observed = fmt::format(
          "They differ most on {} nodes at {}: {} gives {} GB/s per node and {} gives {}, or {:.2f}x.",
          best->nodes, format_size(largest(best).bytes), worst->order, format_figure(rate(worst)),
          best->order, format_figure(rate(best)), gain),
      .inferred = "The order of the hosts hardly matters here.",
      .next = "Keep the order that the scheduler gives.",
      .figures = {{"nodes", best->nodes}, {"best", best->order}, {"worst", worst->order}, {"gain", gain}}});
  if (gain < 1.1) return;
  const Sample& slow = largest(worst);
  made.level = Level::warning;
  made.next = "Launch from a hostfile that fabricprobe order writes.";
  if (slow.verdict == "collision" && !slow.busiest_link.empty()) {
    made.links = {slow.busiest_link};
    made.inferred = fmt::format("The routes predict that: in {} order flows collide, worst on {}.",
                                worst->order, slow.busiest_link);
  } else if (slow.predicted_gbs) {
    made.inferred = "The routes do not predict that: the slower order may use a faulty link or host.";
    made.next = "Run fabric-isolate on the same hosts.";
  } else {
    made.inferred = "In the slower order flows probably share links. A sweep with --topology names them.";
  }
}

/// The sweep's own verdicts tell collisions from faults.
void explain_prediction(const Job& job, Observations& found) {
  std::vector<const Series*> predicted;
  std::size_t slow = 0;
  std::set<std::string> crowded;
  for (const Series& series : job.series) {
    const Sample& last = largest(&series);
    if (!(last.predicted_gbs > 0) || last.node_gbs <= 0) continue;
    predicted.push_back(&series);
    slow += last.verdict == "slower-than-predicted" ? 1 : 0;
    if (last.verdict == "collision" && !last.busiest_link.empty()) crowded.insert(last.busiest_link);
  }
  if (predicted.empty()) return;
  const auto share = [](const Series* s) { return largest(s).node_gbs / *largest(s).predicted_gbs; };
  const Series* worst = std::ranges::min(predicted, {}, share);
  Observation& made = found.emplace_back(Observation{
      .topic = "prediction",
      .observed = fmt::format("At the largest size, {} of {} series fall short of the prediction. The lowest "
                              "is {} order on {} nodes: {} GB/s per node against {}, or {:.0f}%.",
                              slow == 0 ? "none" : std::to_string(slow), predicted.size(), worst->order,
                              worst->nodes, format_figure(largest(worst).node_gbs),
                              format_figure(*largest(worst).predicted_gbs), 100 * share(worst)),
      .inferred = "Cabling, routes and order account for what was measured.",
      .next = "Keep this folder, and check later runs against it with fabricprobe compare.",
      .figures = {{"share", share(worst)}, {"slow_series", slow}}});
  if (slow > 0) {
    made.level = Level::warning;
    made.inferred =
        "The prediction allows for collisions, so the rest is a fault, other traffic, or routes that differ "
        "from those given.";
    made.next = "Run fabric-isolate on the same hosts.";
  } else if (!crowded.empty()) {
    made.links.assign(crowded.begin(), crowded.end());
    made.inferred += fmt::format(" That includes collisions on {}.", listed(made.links, 4));
    made.next = "fabricprobe collisions says whether another order cures them.";
  }
}

}  // namespace

void explain_sweep(const Job& job, Observations& found) {
  if (!job.imported && !job.ended && !job.series.empty()) {
    found.push_back(
        {.topic = "unfinished",
         .level = Level::warning,
         .observed = fmt::format("The journal of {} has no end, so points are missing.", job.name),
         .next = "The same command with --resume continues it."});
  }
  explain_prediction(job, found);
  explain_orders(job, found);
}

}  // namespace fabricprobe::explain
