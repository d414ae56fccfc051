#include "fabricprobe/job/calibrate.hpp"

#include <algorithm>
#include <limits>

namespace fabricprobe {

void fit_probe_size(Cluster& cluster, Probe& probe, double seconds, std::size_t most_bytes) {
  // A short transfer can flatter a link, through a shaper's burst or a buffer, so the size grows in bounded
  // steps.
  constexpr double largest_step = 8;
  Probe once = probe;
  once.repeats = 1;
  once.bytes = std::min<std::size_t>(32U << 10U, most_bytes);
  for (double growth = largest_step; growth > 2 && once.bytes < most_bytes;) {
    growth = std::min(largest_step, seconds / std::ranges::min(cluster.run(once)));
    once.bytes = std::min(most_bytes,
                          static_cast<std::size_t>(static_cast<double>(once.bytes) * std::max(growth, 1.0)));
  }
  probe.bytes = once.bytes;
}

Calibration calibrate(Cluster& cluster, const RankMap& rank_map, const std::vector<HostPair>& pairs,
                      int per_node) {
  constexpr double transfer_seconds = 0.4;
  constexpr int round_trips = 31;
  Calibration best{.latency_us = std::numeric_limits<double>::infinity()};
  Probe exchange{.label = "calibration"};
  for (const auto& [a, b] : pairs) {
    exchange.pairs.clear();
    for (int i = 0; i < per_node; ++i) {
      const WorldRank here = rank_map.ranks_on(a)[i];
      const WorldRank there = rank_map.ranks_on(b)[i];
      exchange.pairs.insert(exchange.pairs.end(), {{here, there}, {there, here}});
    }
    if (exchange.bytes == 0) {
      fit_probe_size(cluster, exchange, transfer_seconds, largest_calibration_bytes / per_node);
      exchange.repeats = exchange.bytes < largest_calibration_bytes / per_node ? 1 : 5;
    }
    const double bytes = static_cast<double>(exchange.bytes) * per_node;
    best.node_gbs = std::max(best.node_gbs, bytes / std::ranges::max(cluster.run(exchange)) / 1e9);
    const Probe echo{.label = exchange.label, .pairs = {exchange.pairs.front()}, .repeats = round_trips};
    best.latency_us = std::min(best.latency_us, cluster.run(echo).front() * 1e6);
  }
  return best;
}

}  // namespace fabricprobe
