#include "fabricprobe/inference/contention.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// How much longer than it need each stream took, as a logarithm.
class Delays {
 public:
  Delays(int hosts, const std::vector<StreamRound>& rounds) : bytes_(hosts), unhindered_(hosts) {
    for (const TimedStream& own : std::views::join(rounds)) {
      for (const int host : {own.from, own.to}) bytes_[host] = std::max(bytes_[host], own.bytes);
    }
    std::vector<std::map<std::pair<int, int>, std::vector<double>>> by_host(hosts);  // Then by way.
    for (const TimedStream& own : std::views::join(rounds)) {
      for (const int host : {own.from, own.to}) {
        if (is_sized_for(host, own)) by_host[host][{own.from, own.to}].push_back(own.seconds);
      }
    }
    // A host that starts its clock late reads too short a time, so a way's least only falls with more rounds.
    for (int host = 0; host < hosts; ++host) {
      std::vector<double> ways;
      for (const auto& [way, seconds] : by_host[host]) ways.push_back(quantile(seconds, 0.25));
      if (!ways.empty()) unhindered_[host] = quantile(ways, 0.1);
    }
    usual_ = median(unhindered_);
  }

  /// The slower of its two hosts sets its pace. One that needs next to no time, since a buffer takes it
  /// whole, is not delayed the more for that.
  double operator()(const TimedStream& stream) const {
    const auto needed_by = [&](int host) { return is_sized_for(host, stream) ? unhindered_[host] : 0; };
    const double needed = std::max(needed_by(stream.from), needed_by(stream.to));
    return std::log1p(std::max(0.0, stream.seconds - needed) / std::max(needed, usual_ / 2));
  }

 private:
  /// One that was cut short for a slow host says nothing of the other's pace.
  [[nodiscard]] bool is_sized_for(int host, const TimedStream& stream) const {
    return stream.bytes >= bytes_[host];
  }

  std::vector<double> bytes_;       ///< By host: of its longest streams.
  std::vector<double> unhindered_;  ///< By host: the seconds that those need.
  double usual_ = 0;                ///< Of those.
};

/// Scaled so that the product of two senders' is their correlation. One that never collides has only noise,
/// which is not magnified.
void standardise(std::vector<double>& delays) {
  constexpr double least_deviation = 0.1;
  const double mean = mean_of(delays);
  for (double& own : delays) own -= mean;
  const double length =
      std::max(std::sqrt(std::transform_reduce(delays.begin(), delays.end(), delays.begin(), 0.0)),
               least_deviation * std::sqrt(static_cast<double>(delays.size())));
  for (double& own : delays) own /= length;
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
  constexpr double noticeable = 0.05;
  // Chosen on packets through even, uneven and hashing trees, where 0.4 to 0.8 do much alike. More hides a
  // slow host, which seldom waits when its neighbours do, and less hides small leaves.
  constexpr double weight_of_correlation = 0.5;
  const Delays delay_of(hosts, rounds);
  std::vector<std::vector<double>> by_sender(hosts, std::vector<double>(rounds.size()));
  std::map<std::pair<int, int>, std::map<int, std::vector<double>>> by_pair;  // Then by sender.
  for (std::size_t round = 0; round < rounds.size(); ++round) {
    for (const TimedStream& own : rounds[round])
      by_pair[std::minmax(own.from, own.to)][own.from].push_back(by_sender[own.from][round] = delay_of(own));
  }
  std::ranges::for_each(by_sender, standardise);

  std::vector<PairCost> pairs;
  for (const auto& [pair, ways] : by_pair) {
    double delay = 0;
    std::size_t readings = 0;
    for (const auto& [sender, own] : ways) {
      delay = std::max(delay, mean_of(own));
      readings += own.size();
    }
    const auto [a, b] = pair;
    const double correlation =
        std::transform_reduce(by_sender[a].begin(), by_sender[a].end(), by_sender[b].begin(), 0.0);
    // That a pair collides at all says more than how often, which depends on the sizes of its leaves.
    const double cost = (std::log1p(delay / noticeable) / 4) - (weight_of_correlation * correlation);
    pairs.push_back({a, b, static_cast<float>(cost), static_cast<float>(readings)});
  }
  Grouping found = find_groups(hosts, pairs);
  found.contrast = contrast_of(found.group_of(hosts), costs_of(rounds));
  return found;
}

}  // namespace fabricprobe
