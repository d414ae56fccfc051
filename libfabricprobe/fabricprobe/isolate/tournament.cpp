#include "fabricprobe/isolate/tournament.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

/// Those of a host's peers that answered soonest.
std::vector<int> nearest_of(const std::map<int, double>& seconds) {
  std::vector<std::pair<int, double>> best(std::min<std::size_t>(4, seconds.size()));
  constexpr auto time = [](const auto& peer) { return peer.second; };
  std::ranges::partial_sort_copy(seconds, best, {}, time, time);
  const auto peers = std::views::keys(best);
  return {peers.begin(), peers.end()};
}

}  // namespace

Tournament::Tournament(int hosts, coll::Random& random)
    : random_(random), seats_(hosts + (hosts % 2)), asked_(hosts), least_(hosts) {
  std::iota(seats_.begin(), seats_.end(), hosts % 2 == 1 ? -1 : 0);
  random_.shuffle(seats_);
}

bool Tournament::seeks() const {
  return std::ssize(seats_) > 4L * rounds_per_batch && rounds_ > 2 * rounds_per_batch;
}

int Tournament::completed() const {
  const int rounds = static_cast<int>(seats_.size()) - 1;
  return rounds_ % rounds == 0 ? rounds_ / rounds : 0;
}

std::vector<Tournament::Pair> Tournament::next_round(const Grouping& found) {
  ++rounds_;
  std::vector<Pair> pairs = seeks() ? seek(found) : round_robin();
  std::erase_if(pairs, [&](const Pair& pair) { return is_silent(pair.first) || is_silent(pair.second); });
  for (const auto& [a, b] : pairs) {
    ++asked_[a];
    ++asked_[b];
  }
  return pairs;
}

std::vector<Tournament::Pair> Tournament::round_robin() {
  std::rotate(seats_.begin() + 1, seats_.begin() + 2, seats_.end());
  std::vector<Pair> pairs;
  for (std::size_t i = 0; i < seats_.size() / 2; ++i) {
    const Pair pair(seats_[i], seats_[seats_.size() - 1 - i]);
    if (pair.first >= 0 && pair.second >= 0) pairs.push_back(pair);
  }
  return pairs;
}

/// A near host's near hosts are likely to share its leaf. A host in no group visits one group after another.
std::vector<Tournament::Pair> Tournament::seek(const Grouping& found) {
  constexpr int tries = 4;
  const bool only_new = rounds_ < std::ssize(seats_);
  std::vector<std::vector<int>> nearest(least_.size());
  std::ranges::transform(least_, nearest.begin(), nearest_of);
  std::vector<Pair> pairs;
  std::vector<bool> taken(least_.size());
  const auto match = [&](int host, const auto& propose) {
    for (int i = 0; i < tries && !taken[host]; ++i) {
      const int peer = propose();
      if (peer == host || taken[peer] || (only_new && least_[host].contains(peer))) continue;
      taken[host] = taken[peer] = true;
      pairs.emplace_back(host, peer);
    }
  };
  if (rounds_ % 3 != 0) {
    for (const int host : found.unplaced)
      match(host, [&] { return one_of(found.groups[(host + (2 * rounds_ / 3)) % found.groups.size()]); });
  }
  random_.shuffle(seats_);
  std::vector<int> rest;
  for (const int host : seats_) {
    if (host < 0 || !has_answered(host)) continue;
    match(host, [&] { return one_of(nearest[one_of(nearest[host])]); });
    rest.push_back(host);
  }
  std::erase_if(rest, [&](int host) { return taken[host]; });
  for (const int host : rest) match(host, [&] { return one_of(rest); });
  return pairs;
}

void Tournament::record(const Pair& pair, double seconds) {
  const auto [a, b] = pair;
  least_[b][a] = keep_least(least_[a], b, seconds);
}

std::vector<PairCost> Tournament::readings() const {
  std::vector<PairCost> all;
  for (int host = 0; host < std::ssize(least_); ++host) {
    for (const auto& [peer, seconds] : least_[host]) {
      if (host < peer) all.push_back({host, peer, static_cast<float>(std::log(seconds))});
    }
  }
  return all;
}

}  // namespace fabricprobe
