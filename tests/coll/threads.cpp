#include "coll/threads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "coll/error.hpp"
#include "coll/transport/striped.hpp"

namespace coll {
namespace {

template <typename Byte>
struct Posted {
  Slot slot;
  WorldRank peer;
  std::span<Byte> data;
};

/// One rank's transfers that have not met their other half yet, oldest first, and those that have.
struct Mailbox {
  std::vector<Posted<const std::byte>> sends;
  std::vector<Posted<std::byte>> receives;
  std::vector<Slot> completed;
};

struct Hub {
  std::mutex mutex;
  std::vector<Mailbox> mailboxes;
};

class ThreadTransport final : public Transport {
 public:
  ThreadTransport(Hub& hub, WorldRank self) : hub_(hub), self_(self) {}

  [[nodiscard]] WorldRank self() const override { return self_; }
  [[nodiscard]] int size() const override { return static_cast<int>(hub_.mailboxes.size()); }

  void reserve(std::size_t slots) override {
    const std::scoped_lock lock(hub_.mutex);
    mine().sends.reserve(slots);
    mine().receives.reserve(slots);
    mine().completed.reserve(slots);
    reported_.reserve(slots);
  }

  void post_send(Slot slot, WorldRank to, std::span<const std::byte> data) override {
    const std::scoped_lock lock(hub_.mutex);
    mine().sends.push_back({slot, to, data});
    match(self_, to);
  }

  void post_receive(Slot slot, WorldRank from, std::span<std::byte> data) override {
    const std::scoped_lock lock(hub_.mutex);
    mine().receives.push_back({slot, from, data});
    match(from, self_);
  }

  std::span<const Slot> poll() override {
    reported_.clear();
    {
      const std::scoped_lock lock(hub_.mutex);
      reported_.swap(mine().completed);
    }
    if (reported_.empty()) std::this_thread::yield();  // There are often more threads than cores.
    return reported_;
  }

  void abandon() noexcept override {
    const std::scoped_lock lock(hub_.mutex);
    mine() = {};
  }

 private:
  Mailbox& mine() { return hub_.mailboxes[self_]; }

  void match(WorldRank from, WorldRank to) {
    Mailbox& sender = hub_.mailboxes.at(from);
    Mailbox& receiver = hub_.mailboxes.at(to);
    const auto send = std::ranges::find(sender.sends, to, &Posted<const std::byte>::peer);
    const auto receive = std::ranges::find(receiver.receives, from, &Posted<std::byte>::peer);
    if (send == sender.sends.end() || receive == receiver.receives.end()) return;
    if (send->data.size() != receive->data.size()) {
      throw TransportError(fmt::format("rank {} sent {} bytes where rank {} expected {}", +from,
                                       send->data.size(), +to, receive->data.size()));
    }
    std::ranges::copy(send->data, receive->data.begin());
    sender.completed.push_back(send->slot);
    receiver.completed.push_back(receive->slot);
    sender.sends.erase(send);
    receiver.receives.erase(receive);
  }

  Hub& hub_;
  WorldRank self_;
  std::vector<Slot> reported_;
};

}  // namespace

void run_on_threads(int ranks, const std::function<void(Transport&)>& body, int wires) {
  std::vector<Hub> hubs(wires);
  for (Hub& hub : hubs) hub.mailboxes.resize(ranks);
  std::vector<std::future<void>> threads;
  for (WorldRank rank(0); rank < ranks; ++rank) {
    threads.push_back(std::async(std::launch::async, [&, rank] {
      std::vector<std::unique_ptr<Transport>> ends(wires);
      std::ranges::transform(hubs, ends.begin(),
                             [&](Hub& hub) { return std::make_unique<ThreadTransport>(hub, rank); });
      body(*stripe(std::move(ends)));
    }));
  }
  for (auto& thread : threads) thread.get();
}

}  // namespace coll
