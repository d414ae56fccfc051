#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <span>
#include <utility>

#include "coll/algorithms/algorithms.hpp"
#include "coll/random.hpp"

namespace coll {
namespace {

using FlowId = std::int32_t;  ///< The sender times the ranks, plus the receiver.
constexpr FlowId no_flow = -1;

/// What every flow occupies. The first resources are the ranks as senders, and then as receivers.
class Routes {
 public:
  struct Resource {
    int flows = 0;
    float load = 0;  ///< The most of one flow.

    /// How many it takes in a round in which a rank sends `width`. One that overloads it has it to itself.
    [[nodiscard]] int room(int width) const {
      return std::clamp(static_cast<int>((static_cast<float>(width) + 0.001F) / std::max(load, 1e-4F)), 1,
                        std::max(1, flows));
    }
  };

  Routes(const Locality& locality, const Advance& advance)
      : ranks(locality.ranks), resources(2UL * ranks, {ranks - 1, 1}) {
    std::vector<Rank> senders;  // By resource: the only one, while it has only one.
    std::vector<Rank> receivers;
    std::vector<Claim> route;
    for (Rank from(0); from < ranks; ++from) {
      for (Rank to(0); to < ranks; ++to) {
        route.clear();
        if (from != to) locality.route(from, to, route);
        starts_.push_back(static_cast<std::uint32_t>(claims_.size()));
        claims_.insert(claims_.end(), {from, ranks + to});
        for (const Claim& claim : route) {
          const int id = claims_.emplace_back((2 * ranks) + claim.resource);
          if (id >= std::ssize(senders)) {
            resources.resize(id + 1);
            senders.resize(id + 1);
            receivers.resize(id + 1);
          }
          const bool first = resources[id].flows++ == 0;
          resources[id].load = std::max(resources[id].load, claim.load);
          senders[id] = first || senders[id] == from ? from : Rank();
          receivers[id] = first || receivers[id] == to ? to : Rank();
        }
      }
      advance(tracing_share / ranks);
    }
    starts_.push_back(static_cast<std::uint32_t>(claims_.size()));
    // A rank's own cable holds nothing back that the rank does not, unless it is slow.
    for (int id = 2 * ranks; id < std::ssize(resources); ++id) {
      if ((senders[id].valid() || receivers[id].valid()) && resources[id].load < 1.001F)
        resources[id].flows = 0;
    }
    drop_unused();
  }

  [[nodiscard]] std::span<const int> of(FlowId flow) const {
    return {&claims_[starts_[flow]], starts_[flow + 1] - starts_[flow]};
  }

  [[nodiscard]] int fewest_rounds(int width) const {
    int rounds = 1;
    for (const Resource& each : resources)
      rounds = std::max(rounds, (each.flows + each.room(width) - 1) / each.room(width));
    return rounds;
  }

  /// One flow cannot fill a link that is faster than its host, and two overload it, but six fit where each
  /// rank sends five. This is the least number for a rank that wastes next to nothing.
  [[nodiscard]] int best_width() const {
    constexpr int widest = 8;
    std::vector<double> times;
    for (int width = 1; width <= widest; ++width) {
      double rounds = 0;
      double longest = width;
      for (const Resource& each : resources) {
        rounds = std::max(rounds, static_cast<double>(each.flows) / each.room(width));
        longest = std::max<double>(longest, each.load);
      }
      times.push_back(rounds * longest);
    }
    const double good = 1.02 * std::ranges::min(times);
    return 1 + static_cast<int>(std::ranges::find_if(times, [&](double time) { return time <= good; }) -
                                times.begin());
  }

  static constexpr double tracing_share = 0.2;
  int ranks;
  std::vector<Resource> resources;

 private:
  void drop_unused() {
    std::vector<int> renumbered;
    std::vector<Resource> kept;
    for (const Resource& each : resources) {
      const bool used = each.flows > 0 || std::ssize(kept) < 2L * ranks;
      renumbered.push_back(used ? static_cast<int>(kept.size()) : -1);
      if (used) kept.push_back(each);
    }
    resources = std::move(kept);
    std::uint32_t next = 0;
    for (std::size_t flow = 0; flow + 1 < starts_.size(); ++flow) {
      for (std::uint32_t i = std::exchange(starts_[flow], next); i < starts_[flow + 1]; ++i) {
        if (renumbered[claims_[i]] >= 0) claims_[next++] = renumbered[claims_[i]];
      }
    }
    starts_.back() = next;
  }

  std::vector<std::uint32_t> starts_;  ///< By flow.
  std::vector<int> claims_;
};

/// By round: for each rank the flows that it sends, and then for each those that it receives.
using Rounds = std::vector<std::vector<FlowId>>;

/// Colours the flows with rounds. Each takes the first round in which all its resources have room, which one
/// pass over their bitmaps finds. One that finds none takes the place of a flow that is alone in its way, and
/// that flow looks in turn. Only when this has gone on for a while is a round added.
class Colouring {
 public:
  Colouring(const Routes& routes, int width)
      : routes_(routes), words_((4 * routes.fewest_rounds(width) / word_bits) + 1) {
    places_.push_back(0);
    for (const Routes::Resource& each : routes.resources)
      places_.push_back(places_.back() +
                        (std::ssize(places_) <= 2L * routes.ranks ? width : each.room(width)));
    full_.assign(routes.resources.size() * words_, ~Word{0});
    for (int round = routes.fewest_rounds(width); round > 0; --round) add_round();
  }

  /// `order` has the ranks. Flows are taken in the order of a shift through it, which is often nearly right.
  /// Empty if no number of rounds within reason will do.
  Rounds colour(const std::vector<Rank>& order, const Advance& advance) && {
    constexpr double first_share = 0.3;
    constexpr std::size_t steps_per_flow = 60;
    constexpr std::size_t most_steps = 5'000'000;
    constexpr std::size_t spare_rounds = 8;  // As a fraction, by which the steps should be spent.
    const int ranks = routes_.ranks;
    std::deque<FlowId> waiting;
    for (int shift = 1; shift < ranks; ++shift) {
      for (int place = 0; place < ranks; ++place) {
        if (const FlowId flow = (order[place] * ranks) + order[(place + shift) % ranks]; !fit(flow))
          waiting.push_back(flow);
      }
      advance(first_share / ranks);
    }
    const std::size_t steps = std::min(most_steps, steps_per_flow * ranks * ranks);
    const std::size_t patience = 1 + (steps * spare_rounds / (spare_rounds + rounds_.size()));
    for (std::size_t step = 1; !waiting.empty(); ++step) {
      const FlowId flow = waiting.front();
      waiting.pop_front();
      if (!fit(flow)) waiting.push_back(displace(flow));
      if (step % patience != 0) continue;
      if (rounds_.size() == words_ * word_bits) return {};
      add_round();
      advance((1 - first_share - Routes::tracing_share) * static_cast<double>(patience) /
              static_cast<double>(steps));
    }
    for (std::vector<FlowId>& round : rounds_)
      round = std::vector(round.begin(), round.begin() + places_[2UL * ranks]);
    return std::move(rounds_);
  }

 private:
  using Word = std::uint64_t;
  static constexpr int word_bits = 64;

  [[nodiscard]] std::size_t words_in_use() const { return (rounds_.size() + word_bits - 1) / word_bits; }
  std::span<FlowId> holders(int resource, std::size_t round) {
    return std::span(rounds_[round]).subspan(places_[resource], places_[resource + 1] - places_[resource]);
  }
  Word& word_of(int resource, std::size_t round) { return full_[(resource * words_) + (round / word_bits)]; }
  static Word bit_of(std::size_t round) { return Word{1} << (round % word_bits); }

  void add_round() {
    for (int resource = 0; resource < std::ssize(routes_.resources); ++resource)
      word_of(resource, rounds_.size()) &= ~bit_of(rounds_.size());
    rounds_.emplace_back(places_.back(), no_flow);
  }

  /// A resource's holders come first, and its empty places last.
  void put(FlowId flow, std::size_t round) {
    for (const int resource : routes_.of(flow)) {
      const std::span own = holders(resource, round);
      const auto place = own.size() == 1
                             ? own.begin()
                             : std::ranges::partition_point(own, [](FlowId held) { return held != no_flow; });
      *place = flow;
      if (place + 1 == own.end()) word_of(resource, round) |= bit_of(round);
    }
  }

  void take_out(FlowId flow, std::size_t round) {
    for (const int resource : routes_.of(flow)) {
      const std::span own = holders(resource, round);
      if (own.size() > 1) std::shift_left(std::ranges::find(own, flow), own.end(), 1);
      own.back() = no_flow;
      word_of(resource, round) &= ~bit_of(round);
    }
  }

  bool fit(FlowId flow) {
    const std::span resources = routes_.of(flow);
    for (std::size_t word = 0, words = words_in_use(); word < words; ++word) {
      Word blocked = 0;
      for (const int resource : resources) blocked |= full_[(resource * words_) + word];
      if (~blocked == 0) continue;
      put(flow, (word * word_bits) + std::countr_one(blocked));
      return true;
    }
    return false;
  }

  /// Returns the flow that now waits, which is the same if every round has two resources in its way.
  FlowId displace(FlowId flow) {
    const std::span resources = routes_.of(flow);
    const std::size_t words = words_in_use();
    const std::size_t start = random_.below(rounds_.size());
    for (std::size_t i = 0; i < words; ++i) {
      const std::size_t word = ((start / word_bits) + i) % words;
      Word once = 0;
      Word twice = 0;
      for (const int resource : resources) {
        twice |= once & full_[(resource * words_) + word];
        once |= full_[(resource * words_) + word];
      }
      if (~twice == 0) continue;
      const int turn = static_cast<int>(start % word_bits);
      const std::size_t round =
          (word * word_bits) + ((std::countr_one(std::rotr(twice, turn)) + turn) % word_bits);
      const std::span rivals = holders(
          *std::ranges::find_if(resources, [&](int id) { return (word_of(id, round) & bit_of(round)) != 0; }),
          round);
      const FlowId rival = rivals[random_.below(rivals.size())];
      take_out(rival, round);
      put(flow, round);
      return rival;
    }
    return flow;
  }

  const Routes& routes_;
  std::size_t words_;
  std::vector<int> places_;  ///< By resource: where its holders start in a round.
  std::vector<Word> full_;   ///< By resource, a bit for each round. Those not yet added are full.
  Rounds rounds_;
  Random random_{1};
};

class Routed final : public Schedule {
 public:
  Routed(int ranks, int width, Rounds rounds)
      : Schedule({.collective = Collective::alltoall,
                  .ranks = ranks,
                  .rounds = static_cast<int>(rounds.size()),
                  .chunks = ranks,
                  .needs_lockstep = true}),
        width_(width),
        rounds_(std::move(rounds)) {}

 private:
  void describe(Rank rank, int index, Round& round) const override {
    const int ranks = shape().ranks;
    if (index == 0) round.copy(output(rank), input(rank));
    for (int i = 0; i < width_; ++i) {
      if (const FlowId out = rounds_[index][(rank * width_) + i]; out != no_flow)
        round.send(Rank(out % ranks), input(out % ranks));
      if (const FlowId in = rounds_[index][((ranks + rank) * width_) + i]; in != no_flow)
        round.receive(Rank(in / ranks), output(in / ranks));
    }
  }

  int width_;
  Rounds rounds_;
};

}  // namespace

std::unique_ptr<Schedule> routed_alltoall(const Locality& locality, const Advance& advance) {
  constexpr double most_places = 1U << 27U;
  if (!locality.route || locality.ranks > most_routed_ranks) return nullptr;
  const Routes routes(locality, advance);
  const int width = routes.best_width();
  double places = 0;
  for (const Routes::Resource& each : routes.resources) places += each.room(width);
  if (places * routes.fewest_rounds(width) > most_places) return nullptr;

  std::vector<Rank> order;
  for (const NodeRanks& node : group_by_node(locality)) order.insert(order.end(), node.begin(), node.end());
  Rounds rounds = Colouring(routes, width).colour(order, advance);
  return rounds.empty() ? nullptr : std::make_unique<Routed>(locality.ranks, width, std::move(rounds));
}

}  // namespace coll
