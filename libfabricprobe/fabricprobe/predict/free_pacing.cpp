#include "fabricprobe/predict/free_pacing.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <limits>
#include <queue>

#include "fabricprobe/predict/fair_share.hpp"

namespace fabricprobe {
namespace {

using coll::Rank;

constexpr double never = std::numeric_limits<double>::infinity();

class FreePacing {
 public:
  FreePacing(const Network& network, int ranks, const Flows& flows)
      : flows_(flows.flows),
        latency_(network.latency_seconds()),
        sharing_(network, flows),
        transfers_(flows_.size()),
        ranks_(ranks) {
    for (const FlowId id : ids<FlowId>(flows_)) {
      ranks_[flows_[id].from].flows.push_back(id);
      ranks_[flows_[id].to].flows.push_back(id);
    }
  }

  FreeRun run(std::size_t exact_work, double coarse_step) {
    FreeRun result;
    for (Progress& rank : ranks_) enter_next_round(rank);
    for (double solved_at = 0; next_event() != never;) {
      now_ = next_event();
      // Transfers that end together in exact arithmetic must do so here too, or symmetric rounds drift apart.
      while (next_event() <= now_ * (1 + 1e-10)) handle_event();
      result.exact = sharing_.work() < exact_work;
      if (result.exact || next_event() - solved_at >= coarse_step) {
        for (const FlowId id : sharing_.solve()) apply_rate(id);
        solved_at = now_;
      }
    }
    result.last_finish = now_;
    for (const Progress& rank : ranks_)
      result.mean_finish += rank.finish / static_cast<double>(ranks_.size());
    return result;
  }

 private:
  struct Transfer {
    int ends_ready = 0;
    double rate = 0;
    double finish = never;
  };
  struct Progress {
    std::vector<FlowId> flows;  ///< Sent and received, in round order.
    std::size_t next = 0;
    int unfinished = 0;
    double finish = 0;
  };
  using Event = std::pair<double, FlowId>;

  void enter_next_round(Progress& rank) {
    rank.finish = now_;
    if (rank.next == rank.flows.size()) return;
    const int round = flows_[rank.flows[rank.next]].round;
    for (; rank.next < rank.flows.size() && flows_[rank.flows[rank.next]].round == round; ++rank.next) {
      const FlowId id = rank.flows[rank.next];
      ++rank.unfinished;
      if (++transfers_[id].ends_ready == 2) starts_.emplace_back(now_ + latency_, id);
    }
  }

  double next_finish() {
    // A change of rate leaves the transfer's old entry behind.
    while (!finishes_.empty() && transfers_[finishes_.top().second].finish != finishes_.top().first)
      finishes_.pop();
    return finishes_.empty() ? never : finishes_.top().first;
  }

  double next_event() { return std::min(starts_.empty() ? never : starts_.front().first, next_finish()); }

  void handle_event() {
    if (next_finish() == next_event()) {
      const FlowId id = finishes_.top().second;
      transfers_[id].finish = never;
      sharing_.remove(id);
      return complete(id);
    }
    const FlowId id = starts_.front().second;
    starts_.pop_front();
    if (flows_[id].hops == 0) return complete(id);
    sharing_.add(id);
    apply_rate(id);
  }

  void complete(FlowId id) {
    for (const Rank end : {flows_[id].from, flows_[id].to}) {
      if (--ranks_[end].unfinished == 0) enter_next_round(ranks_[end]);
    }
  }

  void apply_rate(FlowId id) {
    Transfer& transfer = transfers_[id];
    const double rate = sharing_.rate(id);
    if (rate == transfer.rate) return;
    const double bytes_left =
        transfer.rate == 0 ? flows_[id].bytes : (transfer.finish - now_) * transfer.rate;
    transfer.rate = rate;
    transfer.finish = now_ + (bytes_left / rate);
    finishes_.emplace(transfer.finish, id);
  }

  const std::vector<Flow>& flows_;
  double latency_;
  FairShare sharing_;
  std::vector<Transfer> transfers_;
  std::vector<Progress> ranks_;
  double now_ = 0;
  std::deque<Event> starts_;  ///< All wait the same latency, so they are in order.
  std::priority_queue<Event, std::vector<Event>, std::greater<>> finishes_;
};

}  // namespace

FreeRun simulate_free_pacing(const Network& network, int ranks, const Flows& flows, std::size_t exact_work,
                             double coarse_step) {
  return FreePacing(network, ranks, flows).run(exact_work, coarse_step);
}

}  // namespace fabricprobe
