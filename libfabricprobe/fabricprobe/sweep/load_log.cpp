#include "fabricprobe/sweep/load_log.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "fabricprobe/predict/round_load.hpp"

namespace fabricprobe {
namespace {

/// A link in its worst round.
struct Peak {
  double load = 0;  ///< Its time, over that of the round's busiest adapter.
  int round = 0;
  int flows = 0;
};

std::vector<Peak> find_peaks(const Traffic& traffic) {
  std::vector<Peak> peaks(traffic.network().fabric().links().size());
  RoundLoad load(traffic.network());
  for (const int round : lockstep_rounds(traffic)) {
    load.load(traffic, round);
    if (load.unhindered_seconds() <= 0) continue;
    for (const LinkId link : load.links()) {
      const double share = std::round(100 * load.seconds(link) / load.unhindered_seconds()) / 100;
      if (share > peaks[link].load) peaks[link] = {share, round, load.flows_on(link)};
    }
  }
  for (const LinkId link : ids<LinkId>(peaks))
    peaks[link] = peaks[traffic.network().routing().stand_in(link)];
  return peaks;
}

std::vector<CableLoads::Busiest> worst_links(const std::vector<Peak>& peaks, const Traffic& traffic) {
  constexpr std::size_t most = 5;
  const Fabric& fabric = traffic.network().fabric();
  std::vector<LinkId> links;
  for (const LinkId link : ids<LinkId>(fabric.links())) {
    if (peaks[link].load > 1 && fabric.joins_switches(link)) links.push_back(link);
  }
  std::ranges::stable_sort(links, std::greater(), [&](LinkId link) { return peaks[link].load; });
  links.resize(std::min(links.size(), most));
  constexpr std::size_t most_pairs = 8;
  const auto host = [&](coll::Rank rank) { return fabric[traffic.placement().host(rank)].name; };
  std::vector<CableLoads::Busiest> worst;
  RoundLoad load(traffic.network());
  for (const LinkId link : links) {
    const Peak& peak = peaks[link];
    worst.push_back({fabric.name(link), fabric.name(reverse(link)), peak.round + 1, peak.flows, peak.load});
    load.load(traffic, peak.round);
    std::set<NamePair> kept;  // With all their flows, so that those can be counted.
    for (const auto& [from, to] : load.pairs_on(traffic.network().routing().stand_in(link))) {
      const NamePair pair{host(from), host(to)};
      if (kept.size() < most_pairs) kept.insert(pair);
      if (kept.contains(pair)) worst.back().pairs.push_back(pair);
    }
  }
  return worst;
}

}  // namespace

LoadLog::LoadLog(const Allocation& allocation, const std::vector<Cell>& cells, Recorder& recorder)
    : view_(allocation), recorder_(&recorder) {
  for (const Cell& cell : cells) {
    std::size_t& largest = largest_sizes_[{cell.nodes, cell.dimension.name}];
    largest = std::max(largest, cell.size);
  }
}

void LoadLog::offer(const Point& point, const Traffic& traffic, const Prediction& prediction) {
  constexpr double noticeably = 1.1;
  if (point.size != largest_sizes_.at({point.nodes, point.dimension.value_or("")}) ||
      !prediction.busiest_link.valid())
    return;
  Offered& series = series_[{point.subject() + " " + point.algo, point.order}];
  if (std::exchange(series.nodes, point.nodes) == point.nodes) return;  // Another type or operation.
  const double slowdown = prediction.seconds / prediction.unhindered_seconds;
  if (slowdown > noticeably * series.worst_slowdown) {
    series.worst_slowdown = slowdown;
  } else if (point.nodes != largest_sizes_.rbegin()->first.first) {
    return;
  }

  const std::vector<Peak> peaks = find_peaks(traffic);
  const auto [up, down] = view_.by_cable([&](LinkId link) { return peaks[link].load; });
  recorder_->keep(
      CableLoads{point.label(), point.order, point.nodes, slowdown, worst_links(peaks, traffic), up, down});
}

}  // namespace fabricprobe
