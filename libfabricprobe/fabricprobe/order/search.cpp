#include "fabricprobe/order/orders.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>
#include <set>

#include "coll/algorithms/catalog.hpp"
#include "coll/random.hpp"
#include "fabricprobe/order/contention.hpp"
#include "fabricprobe/order/judge.hpp"
#include "fabricprobe/order/pool.hpp"
#include "fabricprobe/predict/predict.hpp"

namespace fabricprobe {
namespace {

constexpr double flawless = 1 + 1e-6;
// For one climb: about a quarter of a second.
constexpr std::size_t max_work = 40'000'000;

class Search {
 public:
  Search(const Network& network, const std::vector<HostId>& hosts, const OrderRequest& request,
         const Judge& judge)
      : pool_(network, hosts, request.per_node),
        request_(request),
        random_(request.seed),
        sign_(request.order == Order::best ? 1 : -1),
        demand_(network, request, judge.phases()) {}

  /// The constructions in order of merit, each improved, until one has no collision.
  std::vector<Lineup> best_candidates() {
    constexpr std::size_t most_climbs = 4;
    std::vector<std::pair<double, Lineup>> starts;
    for (Lineup& lineup : constructions()) {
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
  /// Every boundary between two dimensions that is also one between hosts gives the grid a side.
  std::vector<Lineup> constructions() {
    constexpr std::size_t most_transfers = 1U << 22U;
    if (request_.job.empty()) return staggered_lineups(pool_, request_.nodes);
    const int unit = std::lcm(request_.job.confined_ranks(), request_.per_node);
    std::set<int> boundaries{request_.nodes * request_.per_node};
    for (const Dimension& each : request_.dimensions())
      boundaries.insert({each.groups.stride, each.groups.stride * each.groups.size});
    std::vector<int> grid;
    for (int below = unit; const int ranks : boundaries) {
      if (ranks % below == 0 && (ranks > below || ranks == *boundaries.rbegin()))
        grid.push_back(ranks / std::exchange(below, ranks));
    }
    std::vector<Lineup> lineups =
        tiled_lineups(pool_, unit / request_.per_node, grid, most_transfers / (1 + demand_.transfers));
    if (lineups.empty())
      throw InputError("the blocks of these hosts cannot hold {} whole groups of {} hosts each",
                       request_.nodes * request_.per_node / unit, unit / request_.per_node);
    if (unit == request_.per_node) lineups.push_back(staggered_lineups(pool_, request_.nodes).front());
    return lineups;
  }

  Contention contention(Lineup lineup) {
    const std::set<Member> playing(lineup.begin(), lineup.end());
    for (Member member(0); member < pool_.size(); ++member) {
      if (!playing.contains(member)) lineup.push_back(member);
    }
    return {pool_, std::move(lineup), demand_};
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
  Demand demand_;
};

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

/// Of equals, the earliest wins.
std::vector<HostId> choose(const std::vector<std::vector<HostId>>& candidates, const Judge& judge,
                           bool cheapest) {
  auto winner = candidates.begin();
  double record = judge.cost(*winner);
  for (auto candidate = candidates.begin() + 1; candidate != candidates.end() && (record > 0 || !cheapest);
       ++candidate) {
    if (std::find(candidates.begin(), candidate, *candidate) != candidate) continue;
    if (const double cost = judge.cost(*candidate); cheapest ? cost < record : cost > record)
      std::tie(winner, record) = std::pair(candidate, cost);
  }
  return *winner;
}

/// The search's model only resembles the predictor, which has the last word where it is quick enough.
std::vector<HostId> polished(std::vector<HostId> chosen, const std::vector<HostId>& hosts,
                             const Judge& judge) {
  const std::size_t nodes = chosen.size();
  const std::set<HostId> playing(chosen.begin(), chosen.end());
  std::ranges::copy_if(hosts, std::back_inserter(chosen),
                       [&](HostId host) { return !playing.contains(host); });
  chosen = improve_order(chosen, nodes, judge.flows(),
                         [&](const std::vector<HostId>& order) { return judge.cost(order); });
  chosen.resize(nodes);
  return chosen;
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

  const Judge judge(network, hosts, request);
  if (best && network.routing().hashes()) candidates.push_back(on_fewest_leaves(network, hosts, request));
  if (!best || !network.routing().hashes() || !request.job.empty()) {
    Search search(network, hosts, request, judge);
    for (const Lineup& lineup : best ? search.best_candidates() : search.worst_candidates())
      candidates.push_back(search.hosts_of(lineup));
  }
  const std::vector<HostId> chosen = choose(candidates, judge, best);
  return best && !request.job.empty() ? polished(chosen, hosts, judge) : chosen;
}

}  // namespace fabricprobe
