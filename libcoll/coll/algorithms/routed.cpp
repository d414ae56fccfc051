#include <algorithm>
#include <numeric>
#include <span>

#include "coll/algorithms/algorithms.hpp"

namespace coll {
namespace {

// Planning looks at every waiting flow's claims in every round. This many looks take a few seconds.
constexpr double max_work = 4e9;
constexpr std::size_t max_claims = std::size_t{1} << 25U;

struct Pairing {
  Rank to;
  Rank from;
};
using Rounds = std::vector<std::vector<Pairing>>;  ///< By round, then rank.

/// Colours the flows with rounds. The resource with the most load still waiting sets the number of rounds
/// left, so each round serves the busiest first, and gives each the flow that also relieves other busy
/// resources most.
class Colouring {
 public:
  /// False if it would take too long.
  bool trace(const Locality& locality) {
    ranks_ = locality.ranks;
    std::vector<Claim> route;
    for (Rank from(0); from < ranks_; ++from) {
      for (Rank to(0); to < ranks_; ++to) {
        if (from == to) continue;
        route.clear();
        locality.route(from, to, route);
        // A rank sends one block and receives one block in each round, which makes it two more resources.
        for (Claim& claim : route) claim.resource += 2 * ranks_;
        route.insert(route.begin(), {{from}, {ranks_ + to}});
        add_flow(from, to, route);
      }
      const auto claims = static_cast<double>(claims_.size()) * ranks_ / (from + 1);
      if (claims > max_claims || claims * ranks_ > max_work) return false;
    }
    return flows_.empty() ||
           static_cast<double>(claims_.size()) * std::ranges::max(waiting_load_) <= max_work;
  }

  Rounds colour() {
    std::vector<int> busiest_first(waiting_load_.size());
    std::iota(busiest_first.begin(), busiest_first.end(), 0);
    Rounds rounds;
    for (std::size_t left = flows_.size(); left > 0 || rounds.empty();) {
      std::erase_if(busiest_first, [&](int resource) { return waiting_[resource].empty(); });
      std::ranges::stable_sort(busiest_first, {}, [&](int resource) { return -waiting_load_[resource]; });
      used_.assign(waiting_load_.size(), 0);
      chosen_.assign(ranks_, nullptr);
      receiving_.assign(ranks_, nullptr);
      for (const int resource : busiest_first) {
        while (Flow* flow = used_[resource] < 1 ? best_for(resource) : nullptr) take(*flow, true);
      }
      for (const int resource : busiest_first) {
        if (resource < ranks_ && chosen_[resource] == nullptr) make_room_for(resource);
      }
      auto& round = rounds.emplace_back(ranks_);
      for (Flow* flow : chosen_) {
        if (flow == nullptr) continue;
        flow->done = true;
        round[flow->from].to = flow->to;
        round[flow->to].from = flow->from;
        --left;
      }
    }
    return rounds;
  }

 private:
  struct Flow {
    Rank from;
    Rank to;
    std::uint32_t first_claim;
    std::uint16_t claims;
    bool done = false;
  };

  void add_flow(Rank from, Rank to, const std::vector<Claim>& route) {
    for (const Claim& claim : route) {
      if (claim.resource >= std::ssize(waiting_)) {
        waiting_.resize(claim.resource + 1);
        waiting_load_.resize(claim.resource + 1);
      }
      waiting_[claim.resource].push_back(static_cast<std::uint32_t>(flows_.size()));
      waiting_load_[claim.resource] += claim.load;
    }
    flows_.push_back(
        {from, to, static_cast<std::uint32_t>(claims_.size()), static_cast<std::uint16_t>(route.size())});
    claims_.insert(claims_.end(), route.begin(), route.end());
  }

  [[nodiscard]] std::span<const Claim> claims(const Flow& flow) const {
    return std::span(claims_).subspan(flow.first_claim, flow.claims);
  }

  /// Negative if the flow does not fit. One that overloads a slow link all by itself fits if it is alone
  /// there.
  [[nodiscard]] float urgency(const Flow& flow) const {
    float total = 0;
    for (const Claim& claim : claims(flow)) {
      if (used_[claim.resource] > 0.001F && used_[claim.resource] + claim.load > 1.001F) return -1;
      total += claim.load * waiting_load_[claim.resource] * waiting_load_[claim.resource];
    }
    return total;
  }

  Flow* best_for(int resource) {
    std::erase_if(waiting_[resource], [&](std::uint32_t flow) { return flows_[flow].done; });
    Flow* best = nullptr;
    float record = -1;
    for (const std::uint32_t index : waiting_[resource]) {
      if (const float score = urgency(flows_[index]); score > record) {
        record = score;
        best = &flows_[index];
      }
    }
    return best;
  }

  /// Adds a flow to the round, or takes it out again.
  void take(Flow& flow, bool taken) {
    chosen_[flow.from] = receiving_[flow.to] = taken ? &flow : nullptr;
    for (const Claim& claim : claims(flow)) {
      used_[claim.resource] += taken ? claim.load : -claim.load;
      waiting_load_[claim.resource] -= taken ? claim.load : -claim.load;
    }
  }

  /// A sender that found every receiver busy takes one from a sender that has somewhere else to go.
  void make_room_for(int sender) {
    constexpr int most_tries = 16;
    int tries = 0;
    for (const std::uint32_t index : waiting_[sender]) {
      Flow& flow = flows_[index];
      Flow* rival = receiving_[flow.to];
      if (flow.done || rival == nullptr) continue;
      take(*rival, false);
      if (urgency(flow) >= 0) {
        take(flow, true);
        if (Flow* elsewhere = best_for(rival->from)) return take(*elsewhere, true);
        take(flow, false);
        ++tries;
      }
      take(*rival, true);
      if (tries == most_tries) return;
    }
  }

  int ranks_ = 0;
  std::vector<Flow> flows_;
  std::vector<Claim> claims_;
  std::vector<std::vector<std::uint32_t>> waiting_;  ///< By resource.
  std::vector<float> waiting_load_;
  // In the current round.
  std::vector<float> used_;
  std::vector<Flow*> chosen_;     ///< By sender.
  std::vector<Flow*> receiving_;  ///< By receiver.
};

class Routed final : public Schedule {
 public:
  Routed(int ranks, Rounds rounds)
      : Schedule({.collective = Collective::alltoall,
                  .ranks = ranks,
                  .rounds = static_cast<int>(rounds.size()),
                  .chunks = ranks,
                  .needs_lockstep = true}),
        rounds_(std::move(rounds)) {}

 private:
  void describe(Rank rank, int index, Round& round) const override {
    if (index == 0) round.copy(output(rank), input(rank));
    const auto [to, from] = rounds_[index][rank];
    if (to.valid()) round.send(to, input(to));
    if (from.valid()) round.receive(from, output(from));
  }

  Rounds rounds_;
};

}  // namespace

std::unique_ptr<Schedule> routed_alltoall(const Locality& locality) {
  Colouring colouring;
  if (!locality.route || !colouring.trace(locality)) return nullptr;
  return std::make_unique<Routed>(locality.ranks, colouring.colour());
}

}  // namespace coll
