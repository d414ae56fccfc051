#include "fabricprobe/predict/round_load.hpp"

#include <algorithm>

namespace fabricprobe {

void RoundLoad::load(const std::function<void(Flows&)>& source) {
  for (const LinkId link : used_) loads_[link] = {};
  used_.clear();
  flows_.clear();
  source(flows_);

  double busiest_adapter = 0;
  double largest_flow = 0;
  for (const Flow& flow : flows_.flows) {
    const auto route = flows_.route(flow);
    for (const Hop& hop : route) {
      Load& load = loads_[hop.link];
      if (load.flows++ == 0) used_.push_back(hop.link);
      load.bytes += flow.bytes * hop.share;
    }
    if (route.empty()) continue;
    largest_flow = std::max(largest_flow, flow.bytes);
    busiest_adapter =
        std::max({busiest_adapter, loads_[route.front().link].bytes, loads_[route.back().link].bytes});
  }
  seconds_ = largest_flow / network_->flow_limit();
  unhindered_seconds_ = std::max(seconds_, busiest_adapter / (network_->host_gbs().value * 1e9));
  for (const LinkId link : used_) seconds_ = std::max(seconds_, seconds(link));
}

double RoundLoad::seconds(const Flow& flow) const {
  double slowest = flow.hops > 0 ? flow.bytes / network_->flow_limit() : 0;
  for (const Hop& hop : flows_.route(flow)) slowest = std::max(slowest, seconds(hop.link));
  return slowest;
}

double RoundLoad::with_hosts(double link_seconds) const {
  double transfers = 0;
  for (const Flow& flow : flows_.flows)
    transfers = std::max(transfers, flow.delay + (flow.hops > 0 ? link_seconds : 0));
  double longest = transfers;
  for (const Work& work : flows_.work)
    longest = std::max(longest, network_->costs().together(transfers, work.during) + work.after);
  return longest;
}

RankPairs RoundLoad::pairs_on(LinkId link) const {
  RankPairs pairs;
  for (const Flow& flow : flows_.flows) {
    if (std::ranges::count(flows_.route(flow), link, &Hop::link) > 0) pairs.emplace_back(flow.from, flow.to);
  }
  return pairs;
}

std::vector<int> lockstep_rounds(const Traffic& traffic, double effort) {
  const double fewest = std::max(2.0, 6 * effort);
  const double affordable =
      traffic.rounds() * effort * max_lockstep_transfers / std::max(1.0, traffic.weight());
  // Rounds of very many flows differ little, and have outgrown the caches.
  constexpr double large_round = 40'000;
  return sample_rounds(
      traffic.rounds(),
      std::max(fewest, traffic.weight() > large_round * traffic.rounds() ? affordable / 2 : affordable), 1);
}

}  // namespace fabricprobe
