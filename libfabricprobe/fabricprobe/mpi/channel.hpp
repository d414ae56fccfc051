#pragma once

#include <functional>
#include <map>
#include <set>

#include "coll/transport/waiter.hpp"
#include "fabricprobe/mpi/post.hpp"
#include "fabricprobe/mpi/stall_timer.hpp"

namespace fabricprobe {

/// Is thrown out of any wait when the ranks begin to muster again, which cancels the command in hand.
struct Regroup : std::exception {};

/// A tree of the ranks that can reach each other, down which commands go and up which replies come.
///
/// A muster builds it from whatever paths work. The lowest rank claims the root and invites those a power of
/// two away, each of which invites others in turn; any that are then missing are invited by all. An
/// invitation may come by a path that works only one way, so a rank knocks at each inviter, and the first to
/// admit it is its parent. Parents and children keep hearing from each other, and one that does not begins
/// the next muster. No single rank has to be alive.
class Channel final : public coll::WaitObserver {
 public:
  using Clock = Post::Clock;

  Channel(Post& post, coll::Seconds timeout, coll::Seconds setup_timeout, StallTimer& stall_timer);

  [[nodiscard]] WorldRank rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(lost_.size()); }
  [[nodiscard]] bool is_root() const { return claim_.root == rank_; }
  [[nodiscard]] WorldRank parent() const { return parent_; }
  /// How long a muster waits for more ranks, and how long a neighbour may be silent.
  [[nodiscard]] coll::Seconds patience() const { return patience_; }
  [[nodiscard]] coll::Seconds longest_silence() const { return longest_silence_; }
  /// One that no recent command has had, so that its data cannot meet what an earlier one abandoned.
  [[nodiscard]] int data_tag() const;
  /// That of a later command is greater, on any rank.
  [[nodiscard]] std::pair<int, int> moment() const { return {claim_.epoch, serial_}; }

  /// Waits a little to be invited, and otherwise begins the first muster.
  void open();
  void begin_muster();
  /// For the root, once it has replied to a muster: the replies of all who come. `missing` is called with
  /// those so far if it takes long.
  Parcels call_roll(const std::function<void(const Parcels&)>& missing);
  /// These ranks are never listened to again.
  void exclude(const std::vector<WorldRank>& lost);

  /// For the root: sends the parcel for `everyone`. If any ranks have parcels of their own, it goes only to
  /// those and the root, and no branch without one of them hears of it.
  void command(Parcels parcels);
  /// For all ranks, the root too.
  Parcels await_command();
  /// To the muster or to the last command.
  void reply(Bytes bytes);
  /// For the root: the reply of every rank that got the last command.
  Parcels gather();

  /// Says whether ranks will be inside another library, where they are silent until their stall timers end
  /// them.
  void set_blocking(bool blocking) { blocking_ = blocking; }
  /// Says whether the ranks only run short probes, so that a few seconds of silence already mean a broken
  /// path.
  void set_alert(bool alert) { alert_ = alert; }
  /// Sleeps and keeps watch until `done`.
  void wait(const std::function<bool()>& done);
  void waiting(WorldRank peer, Clock::time_point now) override;
  void setting_up(bool begins) override { stall_timer_->restart(begins ? setup_timeout_ : timeout_); }

 private:
  /// True if a letter came.
  bool listen();
  void hear(WorldRank from, Letter letter);
  void adopt(const Claim& claim);
  void invite_neighbours();
  [[nodiscard]] bool is_in_tree() const { return is_root() || parent_.valid(); }
  void send(WorldRank to, Letter::Word word, Parcels parcels = {});
  void pass_down(Parcels parcels);
  void pass_up();
  void seek(const Parcels& missing);
  [[nodiscard]] coll::Seconds silence_limit() const;
  void keep_in_touch(Clock::time_point now);

  Post* post_;
  WorldRank rank_;
  coll::Seconds timeout_;
  coll::Seconds setup_timeout_;
  coll::Seconds patience_;
  coll::Seconds longest_silence_;
  StallTimer* stall_timer_;
  std::vector<bool> lost_;
  bool blocking_ = false;
  bool alert_ = false;

  Claim claim_;
  int serial_ = 0;  ///< Of the last command. Zero is the muster.
  WorldRank parent_;
  std::map<WorldRank, WorldRank> through_;        ///< The child that leads to each descendant.
  std::map<WorldRank, Clock::time_point> heard_;  ///< From the parent and each child.
  std::optional<Parcels> command_;
  Parcels replies_;
  std::size_t awaited_ = 0;  ///< Replies to the last command, from this rank and those below it.
  Clock::time_point last_listened_;
  Clock::time_point last_beat_;
  Clock::time_point adopted_;
};

}  // namespace fabricprobe
