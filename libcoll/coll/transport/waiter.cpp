#include "coll/transport/waiter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <thread>

#include "coll/error.hpp"

namespace coll {

bool Waiter::check(WorldRank peer) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::steady_clock::now();
  if (idle_polls_ == polls_per_check()) idle_since_ = now;
  const Seconds waited = now - idle_since_;
  if (patience_.observer != nullptr) patience_.observer->waiting(peer, now);
  // A nap in proportion to the wait so far adds little to any wait, and keeps a long one cheap.
  if (patience_.sleep) std::this_thread::sleep_for(std::clamp<Seconds>(waited / 16, 20us, 500us));
  return waited < patience_.timeout;
}

void Waiter::give_up(const std::vector<WorldRank>& peers) const {
  const std::set<int> distinct(peers.begin(), peers.end());
  throw Timeout(fmt::format("no progress for {:g} s while waiting for rank {}", patience_.timeout.count(),
                            fmt::join(distinct, ", ")),
                {distinct.begin(), distinct.end()});
}

}  // namespace coll
