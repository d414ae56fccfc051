#include "fabricprobe/isolate/infer.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "coll/random.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/inference/contention.hpp"
#include "fabricprobe/isolate/tournament.hpp"
#include "fabricprobe/job/calibrate.hpp"

namespace fabricprobe {
namespace {

class Inferrer {
 public:
  Inferrer(const std::vector<WorldRank>& ranks, Cluster& cluster, std::uint64_t seed, const Notify& progress)
      : ranks_(ranks),
        hosts_(static_cast<int>(ranks.size())),
        cluster_(cluster),
        progress_(progress),
        random_(seed),
        tournament_(hosts_, random_),
        paces_(hosts_, 1) {}

  Inference run() && {
    Grouping& found = inference_.grouping = {.groups = {first_numbers(hosts_)}};
    inference_.method = "latency";
    if (hosts_ < 4) return std::move(inference_);
    group_by_latency();
    if (answering().size() < 4 || !choose_stream()) return std::move(inference_);
    // Where latency has needed long to show the leaves, there are too many hosts for contention to do better.
    if (!is_whole(found) && (!found.has_structure() || seconds_ < 20)) group_by_contention();
    if (!found.has_structure()) return std::move(inference_);
    order_by_routes();
    measure_uplinks();
    return std::move(inference_);
  }

 private:
  static constexpr double slow = 0.7;  ///< Of the usual host's rate.

  /// Of the hosts that answer, one in a hundred may be left out.
  [[nodiscard]] bool is_whole(const Grouping& grouping) const {
    return grouping.has_structure() &&
           100 * std::ranges::count_if(grouping.unplaced,
                                       [&](int host) { return tournament_.has_answered(host); }) <=
               hosts_;
  }

  [[nodiscard]] std::vector<int> answering() const {
    std::vector<int> hosts = first_numbers(hosts_);
    std::erase_if(hosts, [&](int host) { return !tournament_.has_answered(host); });
    return hosts;
  }

  [[nodiscard]] std::vector<int> shuffled() {
    std::vector<int> order = answering();
    random_.shuffle(order);
    return order;
  }

  std::vector<PairResult> run(Probe probe, const char* purpose) {
    constexpr double to_direct = 0.03;
    progress_(probe.label = fmt::format("round {} ({})", ++inference_.rounds, purpose));
    std::vector<PairResult> results = cluster_.run(probe);
    double longest = 0;
    for (std::size_t i = 0; const PairResult& result : results) {
      const double all = result.seconds * probe.pairs[i++].messages;
      longest = std::max(longest, !result.timed()    ? probe.deadline
                                  : probe.bytes == 0 ? (2 * all) + result.longest
                                                     : all);
    }
    seconds_ += to_direct + longest;
    return results;
  }

  /// If a spoilt reading may be what leaves a host out, the pairs meet again.
  void group_by_latency() {
    constexpr int round_trips = 25;
    constexpr double most_seconds = 42;
    constexpr int most_meetings = 3;
    constexpr int rounds_for_nothing = 256;
    Grouping& found = inference_.grouping;
    for (;;) {
      const std::vector<Tournament::Pair> pairs = tournament_.next_round(found);
      Probe probe{.deadline = 1.5};
      for (const auto& [a, b] : pairs) probe.pairs.push_back({ranks_[a], ranks_[b], round_trips});
      const std::vector<PairResult> results = run(probe, "latency");
      for (std::size_t i = 0; i < pairs.size(); ++i) {
        if (results[i].timed()) tournament_.record(pairs[i], results[i].seconds);
      }
      const int met = tournament_.completed();
      const bool last = seconds_ > most_seconds || met == most_meetings;
      if (!last && met == 0 && inference_.rounds % Tournament::rounds_per_batch != 0) continue;
      const Grouping before = std::exchange(found, find_groups(hosts_, tournament_.readings()));
      const bool settled = met > 0 || (is_whole(before) && before.groups.size() == found.groups.size());
      if (last || (found.has_structure() ? settled && is_whole(found)
                                         : met > 0 || inference_.rounds >= rounds_for_nothing))
        return;
    }
  }

  /// Each host sends to its `receivers` entry, unless that is -1. A slow host's streams are shorter, so that
  /// they last as long as others and feel a queue as those do.
  StreamRound time_streams(const std::vector<int>& receivers, const char* purpose) {
    Probe probe{.bytes = stream_.bytes, .deadline = 5};
    StreamRound round;
    for (int from = 0; from < hosts_; ++from) {
      const int to = receivers[from];
      if (to < 0) continue;
      const auto messages =
          static_cast<int>(std::ceil(stream_.messages * std::min(paces_[from], paces_[to])));
      probe.pairs.push_back({ranks_[from], ranks_[to], messages});
      round.push_back({from, to, static_cast<double>(stream_.bytes) * messages});
    }
    for (std::size_t i = 0; const PairResult& result : run(probe, purpose)) {
      round[i].seconds = result.seconds * probe.pairs[i].messages;
      ++i;
    }
    std::erase_if(round, [](const TimedStream& own) { return own.seconds <= 0; });
    return round;
  }

  /// Each of `order` sends to the one so many places ahead.
  [[nodiscard]] std::vector<int> shift(const std::vector<int>& order, int places) const {
    std::vector<int> receivers(hosts_, -1);
    for (std::size_t i = 0; i < order.size(); ++i) receivers[order[i]] = order[(i + places) % order.size()];
    return receivers;
  }

  /// Raises each host's `best` rate to what it gets in a random round. Only those below `under` send.
  void try_rates(std::vector<double>& best, double under = HUGE_VAL) {
    std::vector<int> receivers = shift(shuffled(), 1);
    for (int host = 0; host < hosts_; ++host) receivers[host] = best[host] < under ? receivers[host] : -1;
    for (const TimedStream& own : time_streams(receivers, "the choice of a size")) {
      for (const int host : {own.from, own.to})
        best[host] = std::max(best[host], own.bytes / own.seconds / 1e9);
    }
  }

  /// Behind thin uplinks a sound host may collide in every turn, so those that seem slow go again with the
  /// others silent, for as long as that clears any.
  std::vector<double> unhindered_rates() {
    constexpr int turns = 5;
    std::vector<double> best(hosts_);
    for (int turn = 0; turn < turns; ++turn) try_rates(best);
    host_gbs_ = quantile(best, 0.75);
    const auto suspects = [&] {
      return std::ranges::count_if(best, [&](double gbs) { return gbs > 0 && gbs < slow * host_gbs_; });
    };
    for (long turn = 0, before = hosts_; turn < turns && suspects() > 0 && suspects() < before; ++turn) {
      before = suspects();
      try_rates(best, slow * host_gbs_);
    }
    return best;
  }

  /// False if nothing arrives.
  bool choose_stream() {
    constexpr double seconds = 0.06;
    constexpr double growth = 1.5;
    constexpr int most_steps = 4;
    double gbs = find_pace(seconds, largest_probe_bytes, [&](const Stream& tried) {
      stream_ = tried;
      std::vector<double> rates(hosts_);
      try_rates(rates);
      return quantile(rates, 0.75);
    });
    if (gbs <= 0) return false;
    // Collisions held that pace down. A stream sized by it can be so short that a buffer or a shaper's burst
    // takes most of it, and all of a slow host's, so it grows until it lasts when nothing hinders it.
    std::vector<double> best;
    for (int step = 0; step < most_steps; ++step, gbs *= growth) {
      stream_ = stream_for(gbs, seconds, largest_probe_bytes);
      best = unhindered_rates();
      if (median(best) <= gbs * growth) break;
    }
    for (int host = 0; host < hosts_ && host_gbs_ > 0; ++host)
      paces_[host] = best[host] < slow * host_gbs_ ? std::max(0.01, best[host] / host_gbs_) : 1;
    return host_gbs_ > 0;
  }

  void group_by_contention() {
    constexpr int batches_for_nothing = 4;
    constexpr long rounds_per_batch = 64;
    const double deadline = seconds_ + 20;
    Grouping found;
    for (int batch = 1; seconds_ < deadline; ++batch) {
      const std::vector<int> order = shuffled();
      for (int places = 1; places < std::min(std::ssize(order), rounds_per_batch) && seconds_ < deadline;
           ++places)
        rounds_.push_back(time_streams(shift(order, places), "contention"));
      const Grouping before = std::exchange(found, find_groups(hosts_, rounds_));
      if (is_whole(before) && before.groups == found.groups && found.is_plain()) break;
      if (!found.has_structure() && batch >= batches_for_nothing &&
          scatter_of(costs_of(rounds_)) < Partition::least_gap * 3)
        break;
    }
    if (!found.has_structure() ||
        (inference_.grouping.has_structure() && inference_.grouping.unplaced.size() <= found.unplaced.size()))
      return;
    inference_.grouping = found;
    inference_.method = "contention";
  }

  static double scatter_of(const std::vector<PairCost>& readings) {
    std::vector<double> costs(readings.size());
    std::ranges::transform(readings, costs.begin(), &PairCost::cost);
    return costs.empty() ? 0 : quantile(costs, 0.75) - quantile(costs, 0.25);
  }

  /// A random round in which nearly every flow leaves its leaf.
  [[nodiscard]] std::vector<int> across(const std::vector<int>& leaf) {
    const std::vector<int> senders = shuffled();
    std::vector<int> receivers = shift(senders, 1);
    for (const int from : senders) {
      for (int tries = 0; tries < 16 && leaf[receivers[from]] == leaf[from]; ++tries) {
        const int other = senders[random_.below(senders.size())];
        if (leaf[other] != leaf[from]) std::swap(receivers[from], receivers[other]);
      }
    }
    for (const int from : senders)
      receivers[from] = leaf[receivers[from]] == leaf[from] ? -1 : receivers[from];
    return receivers;
  }

  /// By leaf, the flows that left it.
  static std::map<int, StreamRound> leaving(const StreamRound& round, const std::vector<int>& leaf) {
    std::map<int, StreamRound> by_leaf;
    for (const TimedStream& own : round) {
      if (leaf[own.from] >= 0 && leaf[own.to] >= 0 && leaf[own.from] != leaf[own.to])
        by_leaf[leaf[own.from]].push_back(own);
    }
    return by_leaf;
  }

  /// If two flows leave a leaf and one of them is fast, their receivers have different uplinks.
  [[nodiscard]] std::vector<PairCost> sharing(const std::vector<int>& leaf) const {
    std::vector<PairCost> readings;
    for (const StreamRound& round : rounds_) {
      for (const auto& [own, flows] : leaving(round, leaf)) {
        for (auto a = flows.begin(); a != flows.end(); ++a) {
          for (auto b = flows.begin(); b != a; ++b)
            readings.push_back(
                {a->to, b->to, static_cast<float>(-std::log(std::min(a->seconds, b->seconds)))});
        }
      }
    }
    return readings;
  }

  /// Where the uplink follows from the receiver, hosts fall into one class for each. A leaf's hosts are then
  /// put in turns of the classes, as their ports would be. Otherwise flows are hashed if they fare unevenly.
  void order_by_routes() {
    constexpr int batch = 16;
    constexpr double uneven = 0.25;
    constexpr long enough_for_a_pair = 12;
    const double deadline = seconds_ + 10;
    const std::vector<int> leaf = inference_.grouping.group_of(hosts_);
    Grouping classes;
    std::vector<double> spreads{0};
    // Two classes look like one until their hosts have met, so a further batch must find no more of them.
    for (std::size_t before = 0;
         seconds_ < deadline && (!is_whole(classes) || classes.groups.size() != before);) {
      before = is_whole(classes) ? classes.groups.size() : 0;
      for (int i = 0; i < batch && seconds_ < deadline; ++i) {
        for (const auto& [own, flows] :
             leaving(rounds_.emplace_back(time_streams(across(leaf), "routes")), leaf)) {
          const auto [fastest, slowest] = std::ranges::minmax(flows, {}, &TimedStream::seconds);
          spreads.push_back(std::log(slowest.seconds / fastest.seconds));
        }
      }
      if (quantile(spreads, 0.75) < uneven) break;
      const std::vector<PairCost> readings = sharing(leaf);
      classes = find_groups(hosts_, readings);
      if (!classes.has_structure() && std::ssize(readings) > enough_for_a_pair * hosts_ * hosts_ / 2) break;
    }
    inference_.routing = quantile(spreads, 0.75) < uneven ? RoutingModel::even_split : RoutingModel::ecmp;
    if (!classes.has_structure()) return;

    inference_.routing = RoutingModel::modulo;
    const std::vector<int> class_of = classes.group_of(hosts_);
    for (std::vector<int>& hosts : inference_.grouping.groups) {
      // A host of no known class fills the gap that it leaves.
      std::vector<int> rest = std::exchange(hosts, {});
      for (int turn = 0; !rest.empty(); ++turn) {
        auto next = std::ranges::find(rest, turn % std::ssize(classes.groups),
                                      [&](int host) { return class_of[host]; });
        if (next == rest.end()) next = std::ranges::find(rest, -1, [&](int host) { return class_of[host]; });
        if (next == rest.end()) continue;
        hosts.push_back(*next);
        rest.erase(next);
      }
    }
  }

  /// Each leaf sends to another, host by host.
  void measure_uplinks() {
    const Groups& leaves = inference_.grouping.groups;
    const std::vector<int> leaf = inference_.grouping.group_of(hosts_);
    const bool hashed = inference_.routing == RoutingModel::ecmp;
    std::map<std::size_t, std::vector<double>> carried;  // By the number of flows.
    inference_.uplink_gbs.resize(leaves.size());
    // Buffers flatter a short stream.
    stream_.messages *= 4;
    std::vector<double> within;
    for (const TimedStream& own :
         time_streams(shift(std::ranges::max(leaves, {}, &std::vector<int>::size), 1), "uplinks"))
      within.push_back(own.bytes / own.seconds / 1e9);
    if (!within.empty()) host_gbs_ = quantile(within, 0.75);
    for (std::size_t turn = 0; turn < (hashed ? 4 : 2); ++turn) {
      std::vector<int> receivers(hosts_, -1);
      for (std::size_t own = 0; own < leaves.size(); ++own) {
        const std::vector<int>& others = leaves[(own + 1 + (turn % (leaves.size() - 1))) % leaves.size()];
        for (std::size_t i = 0; i < std::min(leaves[own].size(), others.size()); ++i)
          receivers[leaves[own][i]] = others[(i + turn) % others.size()];
      }
      for (const auto& [own, flows] : leaving(time_streams(receivers, "uplinks"), leaf)) {
        double gbs = 0;
        double bytes = 0;
        for (const TimedStream& flow : flows)
          std::tie(gbs, bytes) = std::pair(gbs + (flow.bytes / flow.seconds / 1e9), bytes + flow.bytes);
        const double all_the_while = bytes / std::ranges::max(flows, {}, &TimedStream::seconds).seconds / 1e9;
        carried[flows.size()].push_back(gbs / host_gbs_);
        inference_.uplink_gbs[own] = std::max(inference_.uplink_gbs[own], all_the_while);
      }
    }
    if (carried.empty()) return;
    const auto& [flows, seen] = *carried.rbegin();
    const double mean = std::reduce(seen.begin(), seen.end()) / static_cast<double>(seen.size());
    inference_.uplinks = count_uplinks(hashed ? mean : quantile(seen, 0.75), static_cast<int>(flows), hashed);
  }

  const std::vector<WorldRank>& ranks_;
  int hosts_;
  Cluster& cluster_;
  const Notify& progress_;
  coll::Random random_;
  Tournament tournament_;
  Inference inference_;
  double seconds_ = 0;  ///< That the probes have taken, by their own account.
  Stream stream_;
  double host_gbs_ = 0;
  std::vector<double> paces_;  ///< By host: its share of that.
  std::vector<StreamRound> rounds_;
};

}  // namespace

Inference infer_topology(const std::vector<WorldRank>& ranks, Cluster& cluster, std::uint64_t seed,
                         const Notify& progress) {
  Inference inference = Inferrer(ranks, cluster, seed, progress).run();
  for (const WorldRank rank : ranks) inference.hosts.push_back(cluster.ranks()[rank].host);
  return inference;
}

}  // namespace fabricprobe
