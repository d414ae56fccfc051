#include "fabricprobe/sweep/load_log.hpp"

#include <algorithm>
#include <cmath>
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
  RoundLoad load(traffic);
  for (const int round : lockstep_rounds(traffic)) {
    load.load(round);
    if (load.unhindered_seconds() <= 0) continue;
    for (const LinkId link : load.links()) {
      const double share = std::round(100 * load.seconds(link) / load.unhindered_seconds()) / 100;
      if (share > peaks[link].load) peaks[link] = {share, round, load.flows_on(link)};
    }
  }
  return peaks;
}

/// The first few pairs of hosts whose flows cross a link.
Record pairs_on(LinkId link, int round, const Traffic& traffic) {
  constexpr std::size_t most = 8;
  const auto host = [&](coll::Rank rank) {
    return traffic.network().fabric()[traffic.placement().host(rank)].name;
  };
  Flows flows;
  traffic.append(round, flows);
  Record pairs = Record::array();
  for (const Flow& flow : flows.flows) {
    if (pairs.size() < most && std::ranges::count(flows.route(flow), link, &Hop::link) > 0)
      pairs.push_back(Record::array({host(flow.from), host(flow.to)}));
  }
  return pairs;
}

Record worst_links(const std::vector<Peak>& peaks, const Traffic& traffic) {
  constexpr std::size_t most = 5;
  const Fabric& fabric = traffic.network().fabric();
  std::vector<LinkId> links;
  for (const LinkId link : ids<LinkId>(fabric.links())) {
    if (peaks[link].load > 1 && fabric.joins_switches(link)) links.push_back(link);
  }
  std::ranges::stable_sort(links, std::greater(), [&](LinkId link) { return peaks[link].load; });
  links.resize(std::min(links.size(), most));
  Record worst = Record::array();
  for (const LinkId link : links) {
    worst.push_back({{"link", fabric.name(link)},
                     {"peer", fabric.name(reverse(link))},
                     {"round", peaks[link].round + 1},
                     {"flows", peaks[link].flows},
                     {"slowdown", peaks[link].load},
                     {"pairs", pairs_on(link, peaks[link].round, traffic)}});
  }
  return worst;
}

}  // namespace

LoadLog::LoadLog(const Site& site, const std::vector<Cell>& cells, Recorder& recorder)
    : wiring_(site), recorder_(&recorder) {
  for (const Cell& cell : cells) largest_sizes_[cell.nodes] = std::max(largest_sizes_[cell.nodes], cell.size);
}

void LoadLog::offer(const Point& point, const Traffic& traffic, const Prediction& prediction) {
  constexpr double noticeably = 1.1;
  if (point.size != largest_sizes_.at(point.nodes) || !prediction.busiest_link.valid()) return;
  Series& series = series_[{point.algo, point.order}];
  if (std::exchange(series.nodes, point.nodes) == point.nodes) return;  // Another type or operation.
  const double slowdown = prediction.seconds / prediction.unhindered_seconds;
  if (slowdown > noticeably * series.worst_slowdown) {
    series.worst_slowdown = slowdown;
  } else if (point.nodes != largest_sizes_.rbegin()->first) {
    return;
  }

  const std::vector<Peak> peaks = find_peaks(traffic);
  Record record{{"kind", "load"},       {"point", point.label()}, {"order", point.order},
                {"nodes", point.nodes}, {"slowdown", slowdown},   {"worst", worst_links(peaks, traffic)}};
  wiring_.add_by_cable(record, [&](LinkId link) { return peaks[link].load; });
  recorder_->keep(record);
}

}  // namespace fabricprobe
