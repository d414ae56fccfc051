#include "fabricprobe/mpi/channel.hpp"

#include <algorithm>

#include "fabricprobe/mpi/mailbox.hpp"

namespace fabricprobe {

using coll::Seconds;
using Word = Letter::Word;

constexpr Seconds shortest_silence(4);

Channel::Channel(Post& post, Seconds timeout, Seconds setup_timeout, StallTimer& stall_timer)
    : post_(&post),
      rank_(post.rank()),
      timeout_(timeout),
      setup_timeout_(setup_timeout),
      patience_(std::clamp(timeout, Seconds(2), Seconds(7))),
      longest_silence_(1.25 * std::max(timeout, Seconds(2))),
      stall_timer_(&stall_timer),
      lost_(post.size()),
      last_listened_(post.now()) {}

int Channel::data_tag() const {
  // MPI promises tags up to 32,767.
  constexpr int epochs = 32;
  constexpr int serials = 1000;
  return Mailbox::first_free_tag + (claim_.epoch % epochs * serials) + (serial_ % serials);
}

void Channel::open() {
  const auto start = post_->now();
  try {
    wait([&] { return rank_ == 0 || post_->now() - start > patience_ / 4; });
    begin_muster();
  } catch (const Regroup&) {
    return;  // It has been invited.
  }
}

void Channel::begin_muster() {
  adopt({claim_.epoch + 1, rank_});
}

void Channel::adopt(const Claim& claim) {
  claim_ = claim;
  adopted_ = post_->now();
  parent_ = {};
  serial_ = 0;
  through_.clear();
  heard_.clear();
  command_.reset();
  replies_.clear();
  if (is_root()) invite_neighbours();
}

void Channel::invite_neighbours() {
  std::set<WorldRank> neighbours;
  for (int distance = 1; distance < size(); distance *= 2)
    neighbours.insert(
        {WorldRank(coll::wrap(rank_ + distance, size())), WorldRank(coll::wrap(rank_ - distance, size()))});
  neighbours.erase(parent_);
  for (const WorldRank neighbour : neighbours) send(neighbour, Word::invite);
}

void Channel::send(WorldRank to, Word word, Parcels parcels) {
  if (!lost_[to]) post_->send(to, {word, claim_, serial_, std::move(parcels)});
}

Parcels Channel::call_roll(const std::function<void(const Parcels&)>& missing) {
  const auto expected = static_cast<std::size_t>(std::ranges::count(lost_, false));
  auto last_news = post_->now();
  std::size_t known = 0;
  int steps = 0;  // Taken since the last news.
  wait([&] {
    if (std::exchange(known, replies_.size()) < replies_.size())
      std::tie(last_news, steps) = std::pair(post_->now(), 0);
    const double quiet = (post_->now() - last_news) / patience_;
    if (steps == 0 && quiet > 0.2) {
      Parcels absent;
      for (const WorldRank rank : coll::ids<WorldRank>(lost_)) {
        if (!lost_[rank] && !replies_.contains(rank)) absent[rank];
      }
      seek(absent);
      ++steps;
    } else if (steps == 1 && quiet > 0.6) {
      missing(replies_);
      ++steps;
    }
    return known == expected || (steps == 2 && quiet > 1);
  });
  return std::exchange(replies_, {});
}

void Channel::seek(const Parcels& missing) {
  constexpr std::size_t most = 64;
  for (const auto& [neighbour, when] : heard_) {
    if (neighbour != parent_) send(neighbour, Word::seek, missing);
  }
  // Where very many are missing, each rank tries those that follow it.
  auto next = missing.lower_bound(rank_);
  for (std::size_t i = 0; i < std::min(most, missing.size()); ++i, ++next) {
    if (next == missing.end()) next = missing.begin();
    send(WorldRank(next->first), Word::invite);
  }
}

void Channel::exclude(const std::vector<WorldRank>& lost) {
  for (const WorldRank rank : lost) {
    lost_[rank] = true;
    through_.erase(rank);
    heard_.erase(rank);
  }
}

void Channel::command(Parcels parcels) {
  ++serial_;
  pass_down(std::move(parcels));
}

void Channel::pass_down(Parcels parcels) {
  const bool to_all = parcels.size() == 1;
  const bool takes_part = to_all || is_root() || parcels.contains(rank_);
  awaited_ = takes_part ? 1 : 0;
  std::map<WorldRank, Parcels> by_child;
  for (const auto& [descendant, child] : through_) {
    auto own = parcels.extract(descendant);
    if (!to_all && own.empty()) continue;
    by_child[child].insert(std::move(own));
    ++awaited_;
  }
  for (auto& [child, own] : by_child) {
    own[everyone] = parcels.at(everyone);
    send(child, Word::command, std::move(own));
  }
  blocking_ = false;
  replies_.clear();
  if (takes_part) command_ = std::move(parcels);
}

Parcels Channel::await_command() {
  // A large letter moves only while its sender is in MPI.
  wait([&] {
    return command_ &&
           std::ranges::none_of(heard_, [&](const auto& own) { return post_->is_sending_to(own.first); });
  });
  return *std::exchange(command_, std::nullopt);
}

void Channel::reply(Bytes bytes) {
  replies_[rank_] = std::move(bytes);
  pass_up();
}

/// Replies to a command go in one letter. Those to a muster go as they come, since nobody knows how many
/// there are.
void Channel::pass_up() {
  if (parent_.valid() && !replies_.empty() && (serial_ == 0 || replies_.size() >= awaited_))
    send(parent_, Word::reply, std::exchange(replies_, {}));
}

Parcels Channel::gather() {
  wait([&] { return replies_.size() >= awaited_; });
  return std::exchange(replies_, {});
}

void Channel::wait(const std::function<bool()>& done) {
  using namespace std::chrono_literals;
  // Letters come in bursts, and the library may need several calls for each.
  for (auto since = post_->now();;
       post_->sleep(std::clamp<Seconds>((post_->now() - since) / 16, 50us, 2ms))) {
    if (listen()) since = post_->now();
    if (done()) return;
  }
}

void Channel::waiting(WorldRank /*peer*/, Clock::time_point now) {
  using namespace std::chrono_literals;
  if (now - last_listened_ > 20ms) listen();
}

bool Channel::listen() {
  stall_timer_->kick();
  const auto now = post_->now();
  // Others are not to blame for the time in which this rank was busy, or the whole job was suspended.
  if (now - std::exchange(last_listened_, now) > std::min(longest_silence_, silence_limit()) / 4) {
    for (auto& [neighbour, when] : heard_) when = now;
  }
  bool news = false;
  for (; auto received = post_->receive(); news = true) hear(received->first, std::move(received->second));
  pass_up();
  keep_in_touch(now);
  return news;
}

void Channel::hear(WorldRank from, Letter letter) {
  if (lost_[from]) return;
  if (letter.claim.beats(claim_)) {
    adopt({letter.claim.epoch, std::min(rank_, letter.claim.root)});
    send(from, is_root() ? Word::invite : Word::knock);
    throw Regroup();
  }
  if (claim_.beats(letter.claim)) {
    if (letter.word == Word::invite && is_in_tree()) send(from, Word::invite);
    return;
  }

  if (letter.word == Word::invite && !is_in_tree()) {
    send(from, Word::knock);
  } else if (letter.word == Word::knock && is_in_tree()) {
    send(from, Word::admit);
  } else if (letter.word == Word::admit && !is_in_tree()) {
    heard_.try_emplace(parent_ = from);
    invite_neighbours();
  } else if (letter.word == Word::reply && letter.serial == serial_) {
    for (const auto& [descendant, bytes] : letter.parcels) through_[WorldRank(descendant)] = from;
    heard_.try_emplace(from);
    replies_.merge(letter.parcels);
  } else if (letter.word == Word::command) {
    serial_ = letter.serial;
    pass_down(std::move(letter.parcels));
  } else if (letter.word == Word::seek) {
    seek(letter.parcels);
  }
  if (heard_.contains(from)) heard_[from] = post_->now();
}

Seconds Channel::silence_limit() const {
  if (blocking_) return longest_silence_ + setup_timeout_ + StallTimer::longest_grace;
  // A long queue can hold letters up too. So the limit grows with each muster, and false alarms come to an
  // end.
  return alert_ ? std::min(longest_silence_, shortest_silence * std::max(1, claim_.epoch)) : longest_silence_;
}

void Channel::keep_in_touch(Clock::time_point now) {
  // A neighbour may be alert though this rank is not.
  if (now - last_beat_ > std::min(longest_silence_, shortest_silence) / 5) {
    last_beat_ = now;
    for (const auto& [neighbour, when] : heard_) send(neighbour, Word::beat);
  }
  const Seconds limit = silence_limit();
  const bool stranded = claim_.root.valid() && !is_in_tree() && now - adopted_ > longest_silence_;
  if (!stranded && std::ranges::none_of(heard_, [&](const auto& own) { return now - own.second > limit; }))
    return;
  begin_muster();
  throw Regroup();
}

}  // namespace fabricprobe
