#include "fabricprobe/predict/traffic.hpp"

#include <algorithm>
#include <numeric>

#include "coll/random.hpp"
#include "fabricprobe/base/error.hpp"

namespace fabricprobe {

using coll::Rank;

Traffic::Traffic(const Network& network, const Placement& placement, const coll::Schedule& schedule,
                 const coll::Operation& operation)
    : network_(&network),
      placement_(&placement),
      schedule_(&schedule),
      operation_(operation),
      layout_(schedule.shape(), operation) {
  if (placement.ranks() != ranks()) {
    throw InputError("the schedule is for {} ranks, but the placement has {}", ranks(), placement.ranks());
  }
  for (Rank rank(0); rank < ranks(); ++rank) endpoints_.push_back(placement.endpoint(network.fabric(), rank));
}

void Traffic::append(int round, Flows& flows) const {
  const std::size_t before = flows.hops.size();
  for (Rank rank(0); rank < ranks(); ++rank) {
    append_rank(rank, round, flows);
    if (flows.hops.size() - before > max_hops_per_round) {
      throw InputError(
          "one round of this schedule has too many flows to predict: they cross more than {} links",
          max_hops_per_round);
    }
  }
}

void Traffic::append_rank(Rank rank, int round, Flows& flows) const {
  schedule_->get(rank, round, steps_);
  if (steps_.sends.size() > 1) std::ranges::sort(steps_.sends, {}, &coll::Send::to);
  Rank last_peer;
  for (const coll::Send& send : steps_.sends) {
    const auto bytes = static_cast<double>(layout_.bytes(send.source));
    if (bytes == 0) continue;
    if (send.to != last_peer) {
      route_.clear();
      if (placement_->host(rank) != placement_->host(send.to)) {
        network_->routing().trace(endpoints_[rank], endpoints_[send.to], route_);
      }
      flows.add({.from = rank, .to = send.to, .round = round}, route_);
      last_peer = send.to;
    }
    flows.flows.back().bytes += bytes;
  }
}

double Traffic::weight() const {
  constexpr double hops_of_one_path = 8;
  const int witnesses = std::min(ranks(), 4);
  Flows flows;
  double total = 0;
  for (int i = 0; i < witnesses; ++i) {
    for (int round = 0; round < rounds(); ++round) {
      flows.clear();
      append_rank(Rank(i * ranks() / witnesses), round, flows);
      for (const Flow& flow : flows.flows) total += std::max(1.0, flow.hops / hops_of_one_path);
    }
  }
  return total * ranks() / witnesses;
}

std::vector<int> sample_rounds(int rounds, double wanted, int run) {
  std::vector<int> sample;
  if (std::max<double>(wanted, run) >= rounds) {
    sample.resize(rounds);
    std::iota(sample.begin(), sample.end(), 0);
    return sample;
  }
  // A fixed stride could fall into step with the leaf size, and see only the good rounds or only the bad.
  coll::Random random(0);
  const long runs = std::max(1, static_cast<int>(wanted) / run);
  for (long i = 0; i < runs; ++i) {
    const long begin = i * rounds / runs;
    const long slack = ((i + 1) * rounds / runs) - begin - run;
    const auto first = static_cast<int>(begin + random.below(slack + 1));
    for (int round = first; round < first + run; ++round) sample.push_back(round);
  }
  return sample;
}

}  // namespace fabricprobe
