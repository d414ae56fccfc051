#include "fabricprobe/predict/fair_share.hpp"

#include <algorithm>
#include <functional>

namespace fabricprobe {
namespace {

// Hops hold their shares as floats.
constexpr double tolerance = 1e-6;

}  // namespace

FairShare::FairShare(const Network& network, const Flows& flows)
    : network_(&network),
      flows_(&flows),
      shares_(flows.flows.size()),
      links_(network.fabric().links().size()),
      contended_(links_.size()),
      queued_(links_.size()) {}

void FairShare::load(const Hop& hop, double alone, double sign) {
  Sharing& link = links_[hop.link];
  link.demand += sign * alone * hop.share;
  link.weight += sign * hop.share;
  contended_[hop.link] = link.demand > network_->capacity(hop.link) * (1 + tolerance);
}

void FairShare::queue_if_contended(LinkId link) {
  if (!contended(link) || queued_[link]) return;
  queued_[link] = true;
  queue_.push_back(link);
}

void FairShare::add(FlowId flow) {
  Share& share = shares_[flow];
  share.route = flows_->route(flows_->flows[flow]);
  share.alone = network_->flow_limit();
  for (const Hop& hop : route(flow))
    share.alone = std::min(share.alone, network_->capacity(hop.link) / hop.share);
  share.rate = share.alone;
  for (const Hop& hop : route(flow)) {
    Sharing& link = links_[hop.link];
    link.flows.push_back(flow);
    load(hop, share.alone, +1);
    if (contended(hop.link)) share.rate = std::min(share.rate, network_->capacity(hop.link) / link.weight);
    queue_if_contended(hop.link);
  }
}

void FairShare::remove(FlowId flow) {
  for (const Hop& hop : route(flow)) {
    queue_if_contended(hop.link);
    Sharing& link = links_[hop.link];
    *std::ranges::find(link.flows, flow) = link.flows.back();
    link.flows.pop_back();
    load(hop, shares_[flow].alone, -1);
  }
}

void FairShare::gather_affected() {
  affected_.clear();
  // NOLINTNEXTLINE(modernize-loop-convert): the queue grows meanwhile.
  for (std::size_t next = 0; next < queue_.size(); ++next) {
    for (const FlowId flow : links_[queue_[next]].flows) {
      if (std::exchange(shares_[flow].unsettled, true)) continue;
      affected_.push_back(flow);
      for (const Hop& hop : route(flow)) queue_if_contended(hop.link);
      work_ += route(flow).size();
    }
  }
}

void FairShare::settle(FlowId flow, double rate) {
  if (!std::exchange(shares_[flow].unsettled, false)) return;
  shares_[flow].rate = rate;
  for (const Hop& hop : route(flow)) {
    if (!contended(hop.link)) continue;
    links_[hop.link].spare_capacity -= rate * hop.share;
    links_[hop.link].open_weight -= hop.share;
  }
}

// Water-filling: all rates rise together, and a flow stops when it fills a link or reaches the rate it has
// alone.
std::span<const FlowId> FairShare::solve() {
  gather_affected();
  // Nearly all flows have the same rate alone.
  const auto alone = [&](FlowId flow) { return shares_[flow].alone; };
  if (!std::ranges::is_sorted(affected_, {}, alone)) std::ranges::stable_sort(affected_, {}, alone);
  levels_.clear();
  for (const LinkId id : queue_) {
    Sharing& link = links_[id];
    queued_[id] = false;
    link.spare_capacity = network_->capacity(id);
    link.open_weight = link.weight;
    if (contended(id)) levels_.emplace_back(link.spare_capacity / link.open_weight, id);
  }
  queue_.clear();

  std::ranges::make_heap(levels_, std::greater());
  auto slowest_alone = affected_.begin();
  while (!levels_.empty()) {
    std::ranges::pop_heap(levels_, std::greater());
    const auto [known_level, id] = levels_.back();
    levels_.pop_back();
    for (; slowest_alone != affected_.end() && shares_[*slowest_alone].alone <= known_level;
         ++slowest_alone) {
      settle(*slowest_alone, shares_[*slowest_alone].alone);
    }
    const Sharing& link = links_[id];
    if (link.open_weight < tolerance) continue;
    // Settling a flow can only raise the level at which a link fills, so stale entries are merely early.
    if (const double level = link.spare_capacity / link.open_weight; level > known_level * (1 + 1e-12)) {
      levels_.emplace_back(level, id);
      std::ranges::push_heap(levels_, std::greater());
    } else {
      for (const FlowId flow : link.flows) settle(flow, known_level);
    }
  }
  for (; slowest_alone != affected_.end(); ++slowest_alone)
    settle(*slowest_alone, shares_[*slowest_alone].alone);
  return affected_;
}

}  // namespace fabricprobe
