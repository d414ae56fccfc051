#include "fabricprobe/inference/grouping.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

constexpr double clearly = 2.5;  ///< Standard errors.

/// The mean for each two of some items, where `item_of` gives a host's item, or -1.
std::vector<PairCost> means_between(const std::vector<int>& item_of, const std::vector<PairCost>& readings) {
  std::vector<PairCost> kept;
  for (const PairCost& own : readings) {
    const auto [a, b] = std::minmax(item_of[own.a], item_of[own.b]);
    if (a >= 0 && a != b) kept.push_back({a, b, own.cost, own.readings});
  }
  std::ranges::stable_sort(kept, {}, [](const PairCost& pair) { return std::pair(pair.a, pair.b); });
  std::vector<PairCost> means;
  for (const PairCost& own : kept) {
    if (means.empty() || means.back().a != own.a || means.back().b != own.b)
      means.push_back({own.a, own.b, 0, 0});
    PairCost& mean = means.back();
    mean.readings += own.readings;
    mean.cost += (own.cost - mean.cost) * own.readings / mean.readings;
  }
  return means;
}

Groups members_of(const std::vector<int>& group, const std::vector<int>& names) {
  std::map<int, std::vector<int>> by_group;
  for (std::size_t item = 0; item < group.size(); ++item) {
    if (group[item] >= 0) by_group[group[item]].push_back(names[item]);
  }
  Groups groups;
  for (auto& [own, members] : by_group) groups.push_back(std::move(members));
  std::ranges::sort(groups);
  return groups;
}

/// A pair goes at the pace of its slower host, so slow hosts do no worse with each other than with the rest,
/// and look like a group. The better pairs of a real one do better.
std::vector<bool> in_real_groups(const Partition& partition, const std::vector<PairCost>& pairs) {
  std::vector<std::vector<double>> within(partition.group.size());
  std::vector<std::vector<double>> beyond(partition.group.size());
  std::vector<double> readings(partition.group.size());
  for (const PairCost& pair : pairs) {
    const auto [a, b] = std::pair(partition.group[pair.a], partition.group[pair.b]);
    if (a == b) readings[a] += pair.readings;
    for (const int own : {a, b}) (a == b ? within : beyond)[own].push_back(pair.cost);
  }
  std::vector<bool> real(partition.group.size());
  for (std::size_t own = 0; own < real.size(); ++own) {
    if (within[own].empty() || beyond[own].empty()) continue;
    const double error = std::sqrt(partition.scatter.squares / partition.scatter.freedom / readings[own]);
    real[own] = median(beyond[own]) - quantile(within[own], 0.25) > (partition.gap / 4) + (2 * error);
  }
  std::vector<bool> by_item;
  for (const int own : partition.group) by_item.push_back(real[own]);
  return by_item;
}

/// Splits hosts into groups, and those again while the gaps stay comparable. Hosts that fit none are left
/// out.
// NOLINTNEXTLINE(misc-no-recursion): each level has fewer hosts.
Grouping divide(const std::vector<int>& hosts, const std::vector<PairCost>& readings, std::size_t all_hosts,
                const Partition& above = {}) {
  std::vector<int> place(all_hosts, -1);
  for (std::size_t i = 0; i < hosts.size(); ++i) place[hosts[i]] = static_cast<int>(i);
  const std::vector<PairCost> pairs = means_between(place, readings);
  const Partition partition = find_partition(static_cast<int>(hosts.size()), pairs, above.scatter);
  if (!partition.is_real() || partition.gap < above.gap / 4) return {{hosts}};

  const std::vector<bool> real = in_real_groups(partition, pairs);
  std::vector<int> rest;
  std::ranges::copy_if(hosts, std::back_inserter(rest), [&](int host) { return real[place[host]]; });
  if (rest.size() < hosts.size()) {
    const Grouping of_rest = divide(rest, readings, all_hosts, above);
    return of_rest.has_structure() ? of_rest : Grouping{{hosts}};
  }
  Grouping found{.evidence = partition.evidence};
  for (const std::vector<int>& part : members_of(partition.group, hosts))
    std::ranges::move(divide(part, readings, all_hosts, partition).groups, std::back_inserter(found.groups));
  return found;
}

std::vector<PairCost> between_placed(const std::vector<int>& group, const std::vector<PairCost>& readings) {
  std::vector<int> placed = first_numbers(group.size());
  for (int& host : placed) host = group[host] < 0 ? -1 : host;
  return means_between(placed, readings);
}

/// One host's readings with the hosts of one group.
struct Sample {
  double count = 0;
  double sum = 0;
  double squares = 0;

  [[nodiscard]] double mean() const { return sum / count; }
  [[nodiscard]] double scatter() const { return std::max(0.0, squares - (sum * mean())); }
  /// Of the mean. A few readings may agree by chance, so the usual variance counts as two more.
  [[nodiscard]] double variance(double usual) const {
    return (scatter() + (2 * usual)) / (count + 1) / count;
  }
};

/// The group with which a host does best, and how much worse it does with the next.
struct Preference {
  int group = -1;
  double margin = 0;
  double error = 0;  ///< Standard, of the margin.
};

/// By host. What a host adds to all its pairs has no say.
std::vector<Preference> preferences_of(const std::vector<int>& group, const std::vector<PairCost>& readings) {
  std::vector<PairCost> pairs = between_placed(group, readings);
  // Between groups, a bad link would be taken for something that its hosts add.
  std::erase_if(pairs, [&](const PairCost& pair) { return group[pair.a] != group[pair.b]; });
  const Partition model = fit_partition(group, pairs);

  // A group is measured against the nearest other, or a host that is alone would join the loosest.
  std::vector<PairCost> beyond = readings;
  for (PairCost& pair : beyond)
    pair.cost -= static_cast<float>(model.own_cost[pair.a] + model.own_cost[pair.b]);
  std::map<int, float> nearest;
  for (const PairCost& pair : means_between(group, beyond)) {
    for (const int own : {pair.a, pair.b}) keep_least(nearest, own, pair.cost);
  }

  std::vector<std::map<int, Sample>> samples(group.size());
  for (const PairCost& reading : readings) {
    for (const auto& [host, peer] : {std::pair(reading.a, reading.b), std::pair(reading.b, reading.a)}) {
      if (group[peer] < 0) continue;
      const double cost = reading.cost - model.own_cost[peer] - nearest[group[peer]];
      Sample& own = samples[host][group[peer]];
      own = {own.count + 1, own.sum + cost, own.squares + (cost * cost)};
    }
  }
  std::vector<double> variances{0};
  for (const std::map<int, Sample>& host : samples) {
    for (const auto& [other, own] : host) {
      if (own.count > 1) variances.push_back(own.scatter() / (own.count - 1));
    }
  }
  const double usual = median(variances);

  std::vector<Preference> preferences(group.size());
  for (std::size_t host = 0; host < group.size(); ++host) {
    std::vector<std::pair<int, Sample>> ranked(samples[host].begin(), samples[host].end());
    std::ranges::sort(ranked, {}, [](const auto& own) { return own.second.mean(); });
    if (ranked.size() < 2) continue;
    const auto& [best, next] = std::pair(ranked[0].second, ranked[1].second);
    preferences[host] = {ranked[0].first, next.mean() - best.mean(),
                         std::sqrt(best.variance(usual) + next.variance(usual))};
  }
  return preferences;
}

/// Gives each host the group that it prefers clearly, or else -1. Less will do to confirm the group that it
/// has.
std::vector<int> place_hosts(const std::vector<int>& group, const std::vector<PairCost>& readings) {
  const double gap = std::log(contrast_of(group, readings));
  const std::vector<Preference> preferences = preferences_of(group, readings);
  std::map<int, std::vector<double>> margins;
  for (const Preference& own : preferences) margins[own.group].push_back(own.margin);

  std::vector<int> placed;
  for (std::size_t host = 0; host < group.size(); ++host) {
    const Preference& own = preferences[host];
    double enough = std::max(Partition::least_gap, clearly * own.error);
    if (own.group == group[host])
      enough = std::min(0.8 * enough, std::max(gap / 4, median(margins[own.group]) / 2));
    placed.push_back(own.margin > enough ? own.group : -1);
  }
  return placed;
}

}  // namespace

std::vector<int> Grouping::group_of(std::size_t hosts) const {
  std::vector<int> group(hosts, -1);
  for (std::size_t own = 0; own < groups.size(); ++own) {
    for (const int host : groups[own]) group[host] = static_cast<int>(own);
  }
  return group;
}

double contrast_of(const std::vector<int>& group, const std::vector<PairCost>& readings) {
  return std::exp(fit_partition(group, between_placed(group, readings)).gap);
}

Grouping find_groups(int hosts, const std::vector<PairCost>& readings) {
  const std::vector<int> all = first_numbers(hosts);
  Grouping found = divide(all, readings, hosts);
  if (!found.has_structure()) return {.groups = {all}};

  const std::vector<int> group = place_hosts(found.group_of(hosts), readings);
  found.groups = members_of(group, all);
  if (!found.has_structure()) return {.groups = {all}};
  found.contrast = contrast_of(group, readings);
  std::ranges::copy_if(all, std::back_inserter(found.unplaced), [&](int host) { return group[host] < 0; });

  const Partition upper =
      find_partition(static_cast<int>(found.groups.size()), means_between(found.group_of(hosts), readings));
  if (upper.is_real()) found.above = members_of(upper.group, first_numbers(found.groups.size()));
  return found;
}

}  // namespace fabricprobe
