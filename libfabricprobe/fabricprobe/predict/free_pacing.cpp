#include "fabricprobe/predict/free_pacing.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <queue>
#include <ranges>
#include <tuple>

#include "fabricprobe/predict/fair_share.hpp"

namespace fabricprobe {
namespace {

using coll::Rank;

constexpr double never = std::numeric_limits<double>::infinity();

class FreePacing {
 public:
  FreePacing(const Network& network, const std::vector<Party>& parties, const Flows& flows)
      : flows_(flows.flows), costs_(network.costs()), sharing_(network, flows), transfers_(flows_.size()) {
    for (const Party& party : parties) {
      ranks_.resize(ranks_.size() + party.ranks, {.party = static_cast<int>(gates_.size())});
      gates_.push_back({party.barrier});
    }
    for (const FlowId id : ids<FlowId>(flows_)) {
      Gate& gate = gates_[ranks_[flows_[id].from].party];
      if (gate.end == 0) gate.next = id;
      gate.end = id + 1;
      if (flows_[id].round >= std::ssize(reached_)) reached_.resize(flows_[id].round + 1);
      transfers_[id].awaited = gate.barrier ? 3 : 2;
      ranks_[flows_[id].from].flows.push_back(id);
      ranks_[flows_[id].to].flows.push_back(id);
    }
    for (const Work& work : flows.work | std::views::reverse) ranks_[work.rank].work.push_back(&work);
  }

  FreeRun run(std::size_t exact_work, double coarse_step, Task* task) {
    constexpr std::size_t report_every = 4096;
    FreeRun result{std::vector<double>(gates_.size())};
    for (Gate& gate : gates_) open_next_round(gate, 0);
    for (Progress& rank : ranks_) enter_next_round(rank);
    for (double solved_at = 0; next_event() != never;) {
      now_ = next_event();
      // Transfers that end together in exact arithmetic must do so here too, or symmetric rounds drift apart.
      while (next_event() <= now_ * (1 + 1e-10)) handle_event();
      result.exact = sharing_.work() < exact_work;
      if (result.exact || next_event() - solved_at >= coarse_step) {
        for (const FlowId id : sharing_.solve()) apply_rate(id);
        solved_at = now_;
        if (task != nullptr && completed_ > report_every)
          task->advance(static_cast<double>(std::exchange(completed_, 0)));
      }
    }
    for (const Progress& rank : ranks_) {
      result.finishes[rank.party] = std::max(result.finishes[rank.party], rank.ready);
    }
    for (const double sum : reached_) result.mean_starts.push_back(sum / static_cast<double>(ranks_.size()));
    return result;
  }

 private:
  struct Transfer {
    int awaited = 0;   ///< Its two ends, and in lockstep the round before.
    double ready = 0;  ///< When the last of them is.
    double rate = 0;
    double finish = never;
  };
  /// Lets a party in lockstep into its rounds.
  struct Gate {
    std::optional<double> barrier;
    int next = 0;  ///< Among the flows.
    int end = 0;
    int unfinished = 0;
  };
  struct Progress {
    int party = 0;
    std::vector<FlowId> flows;      ///< Sent and received, in round order.
    std::vector<const Work*> work;  ///< Still to do, the last first.
    std::size_t next = 0;
    int round = -1;
    int unfinished = 0;
    double ready = 0;  ///< For that round.
  };
  using Event = std::pair<double, FlowId>;

  /// Ties go by the order of arrival.
  using Start = std::tuple<double, std::size_t, FlowId>;

  void enter_next_round(Progress& rank) {
    const bool more = rank.next < rank.flows.size();
    const int round = more ? flows_[rank.flows[rank.next]].round : std::numeric_limits<int>::max();
    const double elapsed = now_ - std::exchange(rank.ready, now_);
    for (; !rank.work.empty() && rank.work.back()->round < round; rank.work.pop_back()) {
      const Work& work = *rank.work.back();
      const double beside = work.round == rank.round ? elapsed : 0;
      rank.ready += costs_.together(beside, work.during) - beside + work.after;
    }
    for (int passed = rank.round + 1; passed <= round && passed < std::ssize(reached_); ++passed)
      reached_[passed] += rank.ready;
    rank.round = round;
    for (; rank.next < rank.flows.size() && flows_[rank.flows[rank.next]].round == round; ++rank.next) {
      ++rank.unfinished;
      arrive(rank.flows[rank.next], rank.ready);
    }
  }

  void open_next_round(Gate& gate, double when) {
    if (!gate.barrier) return;
    for (const int first = gate.next; gate.next < gate.end && flows_[gate.next].round == flows_[first].round;
         ++gate.next) {
      ++gate.unfinished;
      arrive(FlowId(gate.next), when);
    }
  }

  void arrive(FlowId id, double when) {
    Transfer& transfer = transfers_[id];
    transfer.ready = std::max(transfer.ready, when);
    if (--transfer.awaited == 0) starts_.emplace(transfer.ready + flows_[id].delay, started_++, id);
  }

  double next_finish() {
    // A change of rate leaves the transfer's old entry behind.
    while (!finishes_.empty() && transfers_[finishes_.top().second].finish != finishes_.top().first)
      finishes_.pop();
    return finishes_.empty() ? never : finishes_.top().first;
  }

  double next_event() {
    return std::min(starts_.empty() ? never : std::get<double>(starts_.top()), next_finish());
  }

  void handle_event() {
    if (next_finish() == next_event()) {
      const FlowId id = finishes_.top().second;
      transfers_[id].finish = never;
      sharing_.remove(id);
      return complete(id);
    }
    const FlowId id = std::get<FlowId>(starts_.top());
    starts_.pop();
    if (flows_[id].hops == 0) return complete(id);
    sharing_.add(id);
    apply_rate(id);
  }

  void complete(FlowId id) {
    ++completed_;
    for (const Rank end : {flows_[id].from, flows_[id].to}) {
      if (--ranks_[end].unfinished == 0) enter_next_round(ranks_[end]);
    }
    Gate& gate = gates_[ranks_[flows_[id].from].party];
    if (gate.barrier && --gate.unfinished == 0) open_next_round(gate, now_ + *gate.barrier);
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
  const HostCosts& costs_;
  FairShare sharing_;
  std::vector<Transfer> transfers_;
  std::vector<Progress> ranks_;
  std::vector<Gate> gates_;
  double now_ = 0;
  std::vector<double> reached_;  ///< By round: the sum over the ranks.
  std::size_t completed_ = 0;
  std::size_t started_ = 0;
  std::priority_queue<Start, std::vector<Start>, std::greater<>> starts_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> finishes_;
};

}  // namespace

FreeRun simulate_free_pacing(const Network& network, const std::vector<Party>& parties, const Flows& flows,
                             std::size_t exact_work, double coarse_step, Task* task) {
  return FreePacing(network, parties, flows).run(exact_work, coarse_step, task);
}

}  // namespace fabricprobe
