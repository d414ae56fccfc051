#include "fabricprobe/predict/round_load.hpp"

#include <algorithm>

namespace fabricprobe {

void RoundLoad::load(const std::function<void(Flows&)>& source) {
  for (const LinkId link : used_) loads_[link] = {};
  used_.clear();
  flows_.clear();
  source(flows_);

  double busiest_adapter = 0;
  for (const Flow& flow : flows_.flows) {
    const auto route = flows_.route(flow);
    for (const Hop& hop : route) {
      Load& load = loads_[hop.link];
      if (load.flows++ == 0) used_.push_back(hop.link);
      load.bytes += flow.bytes * hop.share;
    }
    if (route.empty()) continue;
    busiest_adapter =
        std::max({busiest_adapter, loads_[route.front().link].bytes, loads_[route.back().link].bytes});
  }
  unhindered_seconds_ = busiest_adapter / (network_->host_gbs().value * 1e9);
  seconds_ = 0;
  for (const LinkId link : used_) seconds_ = std::max(seconds_, seconds(link));
}

double RoundLoad::seconds(const Flow& flow) const {
  double slowest = 0;
  for (const Hop& hop : flows_.route(flow)) slowest = std::max(slowest, seconds(hop.link));
  return slowest;
}

RankPairs RoundLoad::pairs_on(LinkId link) const {
  RankPairs pairs;
  for (const Flow& flow : flows_.flows) {
    if (std::ranges::count(flows_.route(flow), link, &Hop::link) > 0) pairs.emplace_back(flow.from, flow.to);
  }
  return pairs;
}

std::vector<int> lockstep_rounds(const Traffic& traffic) {
  constexpr double fewest = 6;
  const double affordable = traffic.rounds() * max_lockstep_transfers / std::max(1.0, traffic.weight());
  return sample_rounds(traffic.rounds(), std::max(fewest, affordable), 1);
}

}  // namespace fabricprobe
