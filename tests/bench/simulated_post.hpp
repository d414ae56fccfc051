#pragma once

#include <ucontext.h>

#include <deque>
#include <functional>
#include <memory>
#include <queue>

#include "fabricprobe/mpi/post.hpp"

/// Runs many ranks as coroutines on a clock of its own. As with UCX, one poll takes one completion, of a send
/// or of a receive. A letter costs each end a microsecond, and as much again for each parcel and each
/// kilobyte.
class SimulatedLaunch {
 public:
  using WorldRank = fabricprobe::WorldRank;
  using Letter = fabricprobe::Letter;
  using Clock = fabricprobe::Post::Clock;

  class Rank final : public fabricprobe::Post {
   public:
    Rank(SimulatedLaunch& launch, int rank) : launch_(&launch), rank_(rank) {}

    [[nodiscard]] WorldRank rank() const override { return rank_; }
    [[nodiscard]] int size() const override { return static_cast<int>(launch_->ranks_.size()); }
    [[nodiscard]] Clock::time_point now() const override { return now_; }
    [[nodiscard]] bool is_sending_to(WorldRank rank) const override {
      return std::ranges::any_of(
          completions_, [&](const auto& own) { return own.second.peer == rank && !own.second.letter; });
    }

    void send(WorldRank to, const Letter& letter) override {
      constexpr std::chrono::microseconds flight(3);
      now_ += cost_of(letter);
      launch_->ranks_[to].completions_.emplace(now_ + flight, Completion{rank_, letter});
      completions_.emplace(now_ + (2 * flight), Completion{to});
    }

    std::optional<std::pair<WorldRank, Letter>> receive() override {
      if (completions_.empty() || completions_.begin()->first > now_) return std::nullopt;
      Completion next = std::move(completions_.extract(completions_.begin()).mapped());
      if (!next.letter) return std::nullopt;
      now_ += cost_of(*next.letter);
      return std::pair(next.peer, std::move(*next.letter));
    }

    void sleep(coll::Seconds span) override {
      constexpr std::chrono::microseconds timer_slack(55);
      now_ += std::chrono::ceil<Clock::duration>(span) + timer_slack;
      launch_->sleepers_.emplace(now_, rank_);
      swapcontext(&context_, &launch_->scheduler_);
    }

   private:
    friend SimulatedLaunch;
    struct Completion {
      WorldRank peer;
      std::optional<Letter> letter;  ///< None for a send.
    };

    static std::chrono::nanoseconds cost_of(const Letter& letter) {
      std::size_t cost = 1000;
      for (const auto& [rank, bytes] : letter.parcels) cost += 1000 + bytes.size();
      return std::chrono::nanoseconds(cost);
    }

    SimulatedLaunch* launch_;
    WorldRank rank_;
    Clock::time_point now_{std::chrono::hours(1)};
    std::multimap<Clock::time_point, Completion> completions_;
    std::vector<char> stack_ = std::vector<char>(std::size_t{64} << 10U);
    ucontext_t context_{};
  };

  explicit SimulatedLaunch(int size) {
    for (int rank = 0; rank < size; ++rank) ranks_.emplace_back(*this, rank);
  }

  /// Until `life` has returned on every rank.
  void run(const std::function<void(fabricprobe::Post&)>& life) {
    static std::function<void()> begin;
    begin = [&] { life(ranks_[sleepers_.top().second]); };
    for (Rank& rank : ranks_) {
      getcontext(&rank.context_);
      rank.context_.uc_stack = {.ss_sp = rank.stack_.data(), .ss_size = rank.stack_.size()};
      rank.context_.uc_link = &scheduler_;
      makecontext(&rank.context_, [] { begin(); }, 0);
      sleepers_.emplace(rank.now_, rank.rank_);
    }
    // A rank only ever moves itself later, so it stays on top while it runs.
    for (; !sleepers_.empty(); sleepers_.pop())
      swapcontext(&scheduler_, &ranks_[sleepers_.top().second].context_);
  }

 private:
  using Sleeper = std::pair<Clock::time_point, int>;

  std::deque<Rank> ranks_;
  std::priority_queue<Sleeper, std::vector<Sleeper>, std::greater<>> sleepers_;
  ucontext_t scheduler_{};
};
