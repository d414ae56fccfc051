#include "fabricprobe/order/contention.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fabricprobe {
namespace {

// Powers and roots are spelt out because std::pow differs between libraries, and a seed must not.
double penalty(double slowdown) {
  if (slowdown < 1.001) return 0;
  const double square = slowdown * slowdown;
  return (square * square * square * square) - 1;
}

double eighth_root(double value) {
  return std::sqrt(std::sqrt(std::sqrt(value)));
}

}  // namespace

Contention::Contention(Pool& pool, Lineup lineup, int nodes, std::vector<int> shifts)
    : pool_(&pool),
      lineup_(std::move(lineup)),
      nodes_(nodes),
      shifts_(std::move(shifts)),
      penalties_(shifts_.size()) {
  const Fabric& fabric = pool.network().fabric();
  for (const LinkId link : ids<LinkId>(fabric.links())) {
    column_.push_back(static_cast<int>(costs_.size()));
    if (fabric.joins_switches(link)) costs_.push_back(pool.cost(link));
  }
  loads_.resize(shifts_.size() * costs_.size());
  for (std::size_t round = 0; round < shifts_.size(); ++round) {
    for (int from = 0; from < nodes_; ++from) add_flow(round, from, (from + shifts_[round]) % nodes_, 1);
  }
  for (int place = 0; place < nodes_; ++place) slow_hosts_ += penalty(pool.handicap(lineup_[place]));
}

double Contention::slowdown() const {
  double total = 0;
  for (const double round : penalties_) total += eighth_root(1 + std::max(0.0, round + slow_hosts_));
  return total / static_cast<double>(penalties_.size());
}

void Contention::exchange(int place, int other) {
  add_flows_of(place, other, -1);
  if (other >= nodes_) {
    slow_hosts_ += penalty(pool_->handicap(lineup_[other])) - penalty(pool_->handicap(lineup_[place]));
  }
  std::swap(lineup_[place], lineup_[other]);
  add_flows_of(place, other, 1);
}

void Contention::add_flows_of(int place, int other, float sign) {
  for (std::size_t round = 0; round < shifts_.size(); ++round) {
    for (const int end : {place, other}) {
      if (end >= nodes_) continue;
      const int ahead = end + shifts_[round] - (end + shifts_[round] >= nodes_ ? nodes_ : 0);
      const int behind = end - shifts_[round] + (end < shifts_[round] ? nodes_ : 0);
      add_flow(round, end, ahead, sign);
      if (behind != place && behind != other) add_flow(round, behind, end, sign);
    }
  }
}

void Contention::add_flow(std::size_t round, int from, int to, float sign) {
  const auto route = pool_->route(pool_->leaf(lineup_[from]), lineup_[to]);
  for (const Hop& hop : route) {
    const int column = column_[hop.link];
    float& load = loads_[(round * costs_.size()) + column];
    const double before = penalty(load * costs_[column]);
    load += sign * hop.share;
    penalties_[round] += penalty(load * costs_[column]) - before;
  }
  work_ += 1 + route.size();
}

}  // namespace fabricprobe
