#include "fabricprobe/analysis/contention.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

constexpr float noticeable = 0.05F;
/// Chosen on packets through even, uneven and hashing trees, where 0.4 to 0.8 do alike.
constexpr float weight_of_correlation = 0.7F;

/// By sender, then round: how many of its own deviations slower than usual it was. Zero if it sent nothing.
std::vector<std::vector<float>> deviations_of(int hosts, const std::vector<StreamRound>& rounds) {
  // A host that never collides has only noise, which is not to be magnified.
  constexpr double least_deviation = 0.2;
  std::vector<std::vector<std::pair<std::size_t, double>>> sent(hosts);
  for (std::size_t round = 0; round < rounds.size(); ++round) {
    for (const TimedStream& own : rounds[round]) sent[own.from].emplace_back(round, std::log(own.seconds));
  }
  std::vector<std::vector<float>> deviations;
  for (const auto& own : sent) {
    const auto count = static_cast<double>(own.size());
    double mean = 0;
    double variance = 0;
    for (const auto& [round, cost] : own) mean += cost / count;
    for (const auto& [round, cost] : own) variance += std::pow(cost - mean, 2) / count;
    std::vector<float>& by_round = deviations.emplace_back(rounds.size());
    for (const auto& [round, cost] : own)
      by_round[round] = static_cast<float>((cost - mean) / std::max(least_deviation, std::sqrt(variance)));
  }
  return deviations;
}

/// For each pair, by how much its slower way is slower on average than streams that nothing hinders.
std::vector<PairCost> delays_of(const std::vector<PairCost>& costs) {
  std::vector<double> all(costs.size());
  std::ranges::transform(costs, all.begin(), &PairCost::cost);
  const double unhindered = quantile(all, 0.1);
  std::map<std::pair<int, int>, std::array<std::vector<double>, 2>> ways;
  for (const PairCost& own : costs)
    ways[std::minmax(own.a, own.b)].at(own.a < own.b ? 0 : 1).push_back(own.cost - unhindered);
  std::vector<PairCost> delays;
  for (const auto& [pair, both] : ways) {
    PairCost& delay = delays.emplace_back(PairCost{pair.first, pair.second, 0, 0});
    for (const std::vector<double>& way : both) {
      if (way.empty()) continue;
      delay.cost = std::max(delay.cost, static_cast<float>(std::reduce(way.begin(), way.end()) /
                                                           static_cast<double>(way.size())));
      delay.readings += static_cast<float>(way.size());
    }
  }
  return delays;
}

}  // namespace

std::vector<PairCost> costs_of(const std::vector<StreamRound>& rounds) {
  std::vector<PairCost> costs;
  for (const StreamRound& round : rounds) {
    for (const TimedStream& own : round)
      costs.push_back({own.from, own.to, static_cast<float>(std::log(own.seconds))});
  }
  return costs;
}

Grouping find_groups(int hosts, const std::vector<StreamRound>& rounds) {
  const std::vector<PairCost> costs = costs_of(rounds);
  if (costs.empty()) return find_groups(hosts, costs);
  const std::vector<std::vector<float>> deviations = deviations_of(hosts, rounds);
  std::vector<PairCost> pairs = delays_of(costs);
  for (PairCost& pair : pairs) {
    const std::vector<float>& own = deviations[pair.a];
    const float correlation =
        std::transform_reduce(own.begin(), own.end(), deviations[pair.b].begin(), 0.0F) /
        static_cast<float>(rounds.size());
    // That a pair collides at all says more than how often, which depends on the sizes of its leaves.
    pair.cost = (std::log1p(pair.cost / noticeable) / 4) - (weight_of_correlation * correlation);
  }
  Grouping found = find_groups(hosts, pairs);
  found.contrast = contrast_of(found.group_of(hosts), costs);
  return found;
}

}  // namespace fabricprobe
