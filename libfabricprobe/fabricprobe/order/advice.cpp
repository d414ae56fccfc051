#include "fabricprobe/order/advice.hpp"

#include "coll/algorithms/catalog.hpp"
#include "fabricprobe/order/orders.hpp"
#include "fabricprobe/predict/planning.hpp"
#include "fabricprobe/predict/predict.hpp"

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe {

Throughput throughput_of(const Network& network, const Placement& placement, coll::Collective collective,
                         coll::Pacing pacing, const std::string& algorithm) {
  const coll::Operation operation = large_operation(network, placement, collective);
  const std::string name = algorithm.empty() ? coll::default_algorithm(collective) : algorithm;
  const auto schedule = plan_on(network, placement, operation, name, pacing).schedule;
  const Prediction prediction = predict(Traffic(network, placement, *schedule, operation), {pacing});
  const Bound bound = busiest_link_bound(network, placement, operation);
  const double bytes =
      volume_of(operation, static_cast<int>(placement.hosts.size()), placement.per_node).node;
  return {gbs(bytes, prediction.seconds).value_or(0), gbs(bytes, prediction.unhindered_seconds).value_or(0),
          gbs(bytes, bound.seconds).value_or(0), bound.link, prediction.sampled};
}

std::string describe_hashing(const Network& network, const Placement& placement, coll::Collective collective,
                             coll::Pacing pacing, const std::string& algorithm) {
  constexpr double noticeable = 1.05;
  if (!network.routing().hashes()) return "";
  const coll::Operation operation = large_operation(network, placement, collective);
  const auto schedule = plan_on(network, placement, operation,
                                algorithm.empty() ? coll::default_algorithm(collective) : algorithm, pacing)
                            .schedule;
  const Traffic traffic(network, placement, *schedule, operation);
  const double bytes =
      volume_of(operation, static_cast<int>(placement.hosts.size()), placement.per_node).node;
  const auto rate = [&](double seconds) { return format_figure(gbs(bytes, seconds).value_or(0)); };
  const Prediction now = predict(traffic, {pacing});
  if (now.draws.back() <= noticeable * now.unhindered_seconds) return "";

  std::string text = fmt::format(
      "With {} for each pair, hashing gives {} GB/s per node, and {} to {} in eight draws of ten.",
      counted(network.connections(), "connection"), rate(now.seconds), rate(quantile(now.draws, 0.9)),
      rate(quantile(now.draws, 0.1)));
  std::vector<std::string> gains;
  for (const int connections :
       {2 * network.connections(), 4 * network.connections(), 8 * network.connections()}) {
    const double seconds = predict(traffic, {.pacing = pacing, .connections = connections}).seconds;
    if (noticeable * seconds < now.seconds)
      gains.push_back(fmt::format("{} would give {}", connections, rate(seconds)));
  }
  if (gains.empty()) return text;
  return text + fmt::format(" {}: that is NCCL_IB_QPS_PER_CONNECTION for NCCL, and --connections here.",
                            listed(gains));
}

Cure find_cure(const Network& network, const Placement& placement, const OrderRequest& request,
               const std::string& algorithm) {
  constexpr double as_good = 0.97;
  Cure cure{.now = throughput_of(network, placement, request.collective, request.pacing, algorithm)};
  cure.best = cure.now;
  if (cure.now.predicted_gbs >= as_good * cure.now.unhindered_gbs) {
    cure.verdict = "none-needed";
    cure.advice = "No other order would do better.";
    return cure;
  }

  const std::string hashing =
      describe_hashing(network, placement, request.collective, request.pacing, algorithm);
  OrderRequest search = request;
  search.order = Order::best;
  const Placement best{search_order(network, placement.hosts, search), placement.per_node};
  const Throughput reordered = throughput_of(network, best, request.collective, request.pacing, algorithm);
  if (reordered.predicted_gbs > cure.now.predicted_gbs) cure.best = reordered;
  const bool helps = as_good * cure.best.predicted_gbs > cure.now.predicted_gbs;
  const std::string gain = fmt::format("`fabricprobe order --order best` gives {} GB/s on the same hosts.",
                                       format_figure(cure.best.predicted_gbs));

  if (cure.best.predicted_gbs >= as_good * cure.best.unhindered_gbs) {
    cure.verdict = "cured";
    cure.advice = "Another order cures it: " + gain;
  } else if (cure.now.bound_gbs < as_good * cure.now.unhindered_gbs) {
    cure.verdict = "host-set";
    cure.advice =
        fmt::format("No order cures it: {} limits this set of hosts to {} GB/s. Choose other hosts.{}",
                    network.fabric().name(cure.now.bound_link), format_figure(cure.now.bound_gbs),
                    helps ? " " + gain : "");
  } else {
    cure.verdict = helps ? "improved" : "no-better-order";
    cure.advice = helps ? "Another order helps, but does not cure it: " + gain
                        : "No better order of these hosts was found.";
    if (coll::traits(request.collective).all_pairs && algorithm != "routed" && hashing.empty()) {
      const double routed =
          throughput_of(network, placement, request.collective, request.pacing, "routed").predicted_gbs;
      if (as_good * routed > cure.best.predicted_gbs)
        cure.advice += fmt::format(" `--algo routed` gives {} GB/s in any order.", format_figure(routed));
    }
  }
  if (!hashing.empty()) cure.advice += " " + hashing;
  return cure;
}

}  // namespace fabricprobe
