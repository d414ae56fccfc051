#include "coll/algorithms/algorithms.hpp"

namespace coll {
namespace {

/// Who exchanges with whom. With P the largest power of the radix that the ranks reach, ranks mod P of them
/// are extras: the odd ranks below twice that count. The others are the players, numbered in order.
class KnomialPattern {
 public:
  KnomialPattern(int ranks, int radix) : radix_(std::max(2, std::min(radix, ranks))) {
    long power = 1;
    while (power * radix_ <= ranks) power *= radix_;
    extras_ = static_cast<int>(ranks % power);
    players_ = ranks - extras_;
    for (long stride = 1; stride < players_; stride *= radix_) strides_.push_back(static_cast<int>(stride));
  }

  [[nodiscard]] int radix() const { return radix_; }
  [[nodiscard]] int players() const { return players_; }
  [[nodiscard]] int steps() const { return static_cast<int>(strides_.size()); }
  [[nodiscard]] bool has_extras() const { return extras_ > 0; }
  [[nodiscard]] bool is_paired(Rank rank) const { return rank < 2 * extras_; }
  [[nodiscard]] bool is_extra(Rank rank) const { return is_paired(rank) && rank % 2 == 1; }

  /// The last step's groups may be smaller than the radix.
  [[nodiscard]] int group_size(int step) const { return std::min(radix_, players_ / strides_[step]); }
  [[nodiscard]] int place(Rank rank, int step) const { return player(rank) / strides_[step] % radix_; }
  [[nodiscard]] Rank member(Rank rank, int step, int at) const {
    const int other = player(rank) + ((at - place(rank, step)) * strides_[step]);
    return Rank(other < extras_ ? 2 * other : other + extras_);
  }

 private:
  [[nodiscard]] int player(Rank rank) const { return is_paired(rank) ? rank / 2 : rank - extras_; }

  int radix_;
  int extras_;
  int players_;
  std::vector<int> strides_;
};

/// An extra hands its vector to the player before it, and gets the result back at the end.
class WithExtras : public Schedule {
 public:
  WithExtras(const KnomialPattern& pattern, int ranks, int exchanges, int chunks, int scratch_chunks)
      : Schedule({.collective = Collective::allreduce,
                  .ranks = ranks,
                  .rounds = std::max(1, exchanges + (pattern.has_extras() ? 2 : 0)),
                  .chunks = chunks,
                  .scratch_chunks = scratch_chunks,
                  .works_in_place = true}),
        pattern_(pattern) {}

 protected:
  [[nodiscard]] const KnomialPattern& pattern() const { return pattern_; }

  /// Where a player's partial result is before a reducing step.
  [[nodiscard]] Area partial(Rank rank, int step) const {
    return step == 0 && !pattern_.is_paired(rank) ? Area::input : Area::output;
  }

  /// Receives the group's versions of `own`, and reduces them into the output in the order of their places,
  /// so that every member rounds alike.
  void reduce_group(Rank rank, int step, const Chunks& own, Round& round) const {
    const int size = pattern_.group_size(step);
    const int place = pattern_.place(rank, step);
    const Chunks result = output(own.first, own.count);
    if (size == 2) {  // Two operands commute.
      const Rank peer = pattern_.member(rank, step, 1 - place);
      if (own.area == Area::input && own.count < shape().chunks)
        return round.receive_reduce(peer, result, own);
      round.receive(peer, scratch_like(0, own));
      return round.then_reduce(result, own, scratch_like(0, own));
    }
    const auto version = [&](int at) {
      return at == place ? own : scratch_like((at < place ? at : at - 1) * own.count, own);
    };
    Chunks sum = version(0);
    for (int at = 0; at < size; ++at) {
      if (at != place) round.receive(pattern_.member(rank, step, at), version(at));
      if (at == 0) continue;
      const Chunks target = at < place ? sum : result;  // The output may hold this rank's own version.
      round.then_reduce(target, sum, version(at));
      sum = target;
    }
  }

 private:
  virtual void exchange(Rank rank, int index, Round& round) const = 0;

  void describe(Rank rank, int index, Round& round) const final {
    const Chunks given = input(0, shape().chunks);
    const Chunks result = output(0, shape().chunks);
    if (shape().ranks == 1) return round.copy(result, given);
    const bool extra = pattern_.is_extra(rank);
    if (!pattern_.has_extras() || (index > 0 && index < shape().rounds - 1)) {
      if (!extra) exchange(rank, index - (pattern_.has_extras() ? 1 : 0), round);
    } else if (extra) {
      index == 0 ? round.send(Rank(rank - 1), given) : round.receive(Rank(rank - 1), result);
    } else if (pattern_.is_paired(rank)) {
      index == 0 ? round.receive_reduce(Rank(rank + 1), result, given) : round.send(Rank(rank + 1), result);
    }
  }

  KnomialPattern pattern_;
};

class Knomial final : public WithExtras {
 public:
  Knomial(const KnomialPattern& pattern, int ranks)
      : WithExtras(pattern, ranks, pattern.steps(), 1, pattern.radix() - 1) {}

 private:
  void exchange(Rank rank, int step, Round& round) const override {
    const Chunks own{partial(rank, step), 0};
    for (int at = 0; at < pattern().group_size(step); ++at) {
      if (at != pattern().place(rank, step)) round.send(pattern().member(rank, step, at), own);
    }
    reduce_group(rank, step, own, round);
  }
};

class Sra final : public WithExtras {
 public:
  Sra(const KnomialPattern& pattern, int ranks)
      : WithExtras(pattern, ranks, 2 * pattern.steps(), pattern.players(), pattern.players()) {}

 private:
  // Each step cuts what a rank holds into one part for each member of its group.
  void exchange(Rank rank, int index, Round& round) const override {
    const bool gathering = index >= pattern().steps();
    const int step = gathering ? (2 * pattern().steps()) - 1 - index : index;
    int first = 0;
    int count = pattern().players() / pattern().group_size(0);
    for (int earlier = 0; earlier < step; ++earlier) {
      first += pattern().place(rank, earlier) * count;
      count /= pattern().group_size(earlier + 1);
    }
    const auto part = [&](int at) {
      return Chunks{gathering ? Area::output : partial(rank, step), first + (at * count), count};
    };

    const int place = pattern().place(rank, step);
    for (int at = 0; at < pattern().group_size(step); ++at) {
      if (at == place) continue;
      round.send(pattern().member(rank, step, at), part(gathering ? place : at));
      if (gathering) round.receive(pattern().member(rank, step, at), part(at));
    }
    if (!gathering) reduce_group(rank, step, part(place), round);
  }
};

}  // namespace

std::unique_ptr<Schedule> knomial_allreduce(int ranks, int radix) {
  return std::make_unique<Knomial>(KnomialPattern(ranks, radix), ranks);
}

std::unique_ptr<Schedule> sra_allreduce(int ranks, int radix) {
  return std::make_unique<Sra>(KnomialPattern(ranks, radix), ranks);
}

}  // namespace coll
