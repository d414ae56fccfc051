#include "fabricprobe/order/orders.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "coll/algorithms/catalog.hpp"
#include "coll/random.hpp"
#include "fabricprobe/order/contention.hpp"
#include "fabricprobe/order/pool.hpp"
#include "fabricprobe/predict/predict.hpp"

namespace fabricprobe {
namespace {

constexpr double flawless = 1 + 1e-6;
// For one climb: about a quarter of a second.
constexpr std::size_t max_work = 40'000'000;

class Search {
 public:
  Search(const Network& network, const std::vector<HostId>& hosts, const OrderRequest& request)
      : pool_(network, hosts, request.per_node),
        request_(request),
        random_(request.seed),
        sign_(request.order == Order::best ? 1 : -1) {
    constexpr double most_flows = 1U << 18U;
    const int shifts = coll::traits(request.collective).all_pairs ? request.nodes - 1 : 1;
    for (const int round : sample_rounds(shifts, std::max(32.0, most_flows / request.nodes), 1))
      shifts_.push_back(round + 1);
  }

  /// The constructions in order of merit, each improved, until one has no collision.
  std::vector<Lineup> best_candidates() {
    constexpr std::size_t most_climbs = 4;
    std::vector<std::pair<double, Lineup>> starts;
    for (Lineup& lineup : staggered_lineups(pool_, request_.nodes)) {
      const double slowdown = contention(lineup).slowdown();
      if (slowdown < flawless) return {lineup};
      starts.emplace_back(slowdown, std::move(lineup));
    }
    std::ranges::stable_sort(starts, {}, [](const auto& start) { return start.first; });
    starts.resize(std::min(starts.size(), most_climbs));

    std::vector<std::pair<double, Lineup>> climbed;
    for (const auto& [slowdown, lineup] : starts) {
      climbed.push_back(climb(lineup));
      if (climbed.back().first < flawless) break;
    }
    return {starts.front().second, std::ranges::min(climbed).second};
  }

  std::vector<Lineup> worst_candidates() {
    const bool ring = !coll::traits(request_.collective).all_pairs;
    const Lineup built =
        ring ? zigzag_lineup(pool_, request_.nodes) : funnelled_lineup(pool_, request_.nodes);
    Lineup drawn;
    for (Member member(0); member < pool_.size(); ++member) drawn.push_back(member);
    random_.shuffle(drawn);
    drawn.resize(request_.nodes);
    return {built, climb(built).second, climb(drawn).second};
  }

  [[nodiscard]] std::vector<HostId> hosts_of(const Lineup& lineup) const {
    std::vector<HostId> hosts;
    for (const Member member : lineup) hosts.push_back(pool_.host(member));
    return hosts;
  }

 private:
  Contention contention(Lineup lineup) {
    const std::set<Member> playing(lineup.begin(), lineup.end());
    for (Member member(0); member < pool_.size(); ++member) {
      if (!playing.contains(member)) lineup.push_back(member);
    }
    return {pool_, std::move(lineup), request_.nodes, shifts_};
  }

  /// Half the moves stay on one leaf, where they cannot undo the grouping that a good lineup rests on.
  int pick_partner(Member member, const std::vector<int>& place_of) {
    const Lineup& leaf = pool_.leaves()[pool_.leaf(member)];
    return random_.below(2) == 0 ? place_of[leaf[random_.below(leaf.size())]]
                                 : static_cast<int>(random_.below(pool_.size()));
  }

  /// Hill climbing that also takes level steps.
  std::pair<double, Lineup> climb(const Lineup& start) {
    Contention state = contention(start);
    std::vector<int> place_of(pool_.size());
    for (int place = 0; place < pool_.size(); ++place) place_of[state.lineup()[place]] = place;

    const std::size_t patience = std::size_t{12} * request_.nodes * pool_.size();
    const std::size_t work_limit = state.work() + max_work;
    double current = state.slowdown();
    for (std::size_t idle = 0;
         idle < patience && state.work() < work_limit && (sign_ < 0 || current >= flawless); ++idle) {
      const auto place = static_cast<int>(random_.below(request_.nodes));
      const int other = pick_partner(state.lineup()[place], place_of);
      if (place == other) continue;
      state.exchange(place, other);
      const double gain = sign_ * (current - state.slowdown());
      if (gain < -1e-9) {
        state.exchange(place, other);
        continue;
      }
      if (gain > 1e-9) idle = 0;
      current = state.slowdown();
      std::swap(place_of[state.lineup()[place]], place_of[state.lineup()[other]]);
    }
    return {current, Lineup(state.lineup().begin(), state.lineup().begin() + request_.nodes)};
  }

  Pool pool_;
  OrderRequest request_;
  coll::Random random_;
  double sign_;
  std::vector<int> shifts_;
};

/// What a ring or a shift puts on the links between switches, on average.
double bytes_across(const Traffic& traffic) {
  double bytes = 0;
  Flows flows;
  for (const int round : sample_rounds(traffic.rounds(), 32, 1)) {
    flows.clear();
    traffic.append(round, flows);
    for (const Flow& flow : flows.flows) {
      for (const Hop& hop : flows.route(flow))
        bytes += traffic.network().fabric().joins_switches(hop.link) ? flow.bytes * hop.share : 0;
    }
  }
  return bytes;
}

/// The fullest leaves, in their order.
std::vector<HostId> on_fewest_leaves(const Network& network, const std::vector<HostId>& hosts,
                                     const OrderRequest& request) {
  const Pool pool(network, hosts, request.per_node);
  std::vector<Lineup> leaves = pool.leaves();
  std::ranges::stable_sort(leaves, std::greater(), &Lineup::size);
  std::vector<HostId> chosen;
  for (const Member member : leaves | std::views::join | std::views::take(request.nodes))
    chosen.push_back(pool.host(member));
  return switch_sorted(network.fabric(), chosen);
}

/// Of equals, the earliest wins. Where connections are hashed, no order avoids a collision but by chance, so
/// what counts is how much crosses leaves.
std::vector<HostId> choose(const Network& network, const std::vector<std::vector<HostId>>& candidates,
                           const OrderRequest& request) {
  const int ranks = request.nodes * request.per_node;
  const auto schedule =
      coll::make_schedule(request.collective, coll::default_algorithm(request.collective), ranks);
  // So large that latency has no say.
  const coll::Operation operation{request.collective, (std::size_t{1} << 30U) * ranks};
  const double sign = request.order == Order::best ? 1 : -1;
  auto winner = candidates.begin();
  double record = 0;
  for (auto candidate = candidates.begin(); candidate != candidates.end(); ++candidate) {
    if (std::find(candidates.begin(), candidate, *candidate) != candidate) continue;
    const Placement placement{*candidate, request.per_node};
    const Traffic traffic(network, placement, *schedule, operation);
    const double cost =
        network.routing().hashes() ? bytes_across(traffic) : predict(traffic, {request.pacing}).seconds;
    if (candidate == candidates.begin() || sign * (record - cost) > 1e-6 * record) {
      winner = candidate;
      record = cost;
    }
  }
  return *winner;
}

}  // namespace

std::vector<HostId> search_order(const Network& network, const std::vector<HostId>& hosts,
                                 const OrderRequest& request) {
  std::vector<HostId> shuffled = hosts;
  coll::Random(request.seed).shuffle(shuffled);
  const bool best = request.order == Order::best;
  std::vector<std::vector<HostId>> candidates{best ? switch_sorted(network.fabric(), hosts) : shuffled,
                                              hosts};
  for (auto& candidate : candidates) candidate.resize(request.nodes);
  if (request.nodes == 1) return candidates.front();

  if (best && network.routing().hashes()) {
    candidates.push_back(on_fewest_leaves(network, hosts, request));
    return choose(network, candidates, request);
  }

  Search search(network, hosts, request);
  for (const Lineup& lineup : best ? search.best_candidates() : search.worst_candidates()) {
    candidates.push_back(search.hosts_of(lineup));
  }
  return choose(network, candidates, request);
}

std::vector<HostId> improve_order(const Fabric& fabric, const std::vector<HostId>& hosts, std::size_t flows,
                                  const std::function<double(const std::vector<HostId>&)>& cost) {
  constexpr std::size_t most_traces = 2'000'000;
  constexpr std::size_t tries_per_pair = 8;
  std::vector<HostId> best = switch_sorted(fabric, hosts);
  if (cost(hosts) <= cost(best)) best = hosts;
  double least = cost(best);
  std::vector<HostId> order = best;
  coll::Random random(1);
  const std::size_t tries = std::min(most_traces / flows, tries_per_pair * hosts.size() * hosts.size());
  for (std::size_t i = 0; i < tries && least > 0; ++i) {
    const std::size_t a = random.below(order.size());
    const std::size_t b = random.below(order.size());
    std::swap(order[a], order[b]);
    // An exchange that changes nothing is kept, to get across plateaus.
    const double now = cost(order);
    if (now > least) std::swap(order[a], order[b]);
    if (now < least) {
      least = now;
      best = order;
    }
  }
  return best;
}

}  // namespace fabricprobe
