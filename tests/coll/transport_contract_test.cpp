// What every transport must do.
#include <gmock/gmock.h>

#include <vector>

#include "coll/checked_run.hpp"
#include "coll/contract.hpp"
#include "coll/stand_in_device.hpp"
#include "coll/transport/staged.hpp"

namespace coll {
namespace {

using testing::UnorderedElementsAre;

WorldRank neighbour(const Transport& transport, int distance) {
  return WorldRank(wrap(transport.self() + distance, transport.size()));
}

/// As `on_every_rank`, but only where there are peers, and with all of them connected.
void on_connected_ranks(const std::function<void(Transport&)>& body) {
  on_every_rank([&](Transport& transport) {
    std::vector<WorldRank> peers;
    for (int distance = 1; distance < transport.size(); ++distance)
      peers.push_back(neighbour(transport, distance));
    transport.connect(peers, {.sleep = true});
    if (!peers.empty()) body(transport);
  });
}

Registration enrol(Transport& transport, const auto& values) {
  return transport.register_memory(std::as_bytes(std::span(values)), host_memory());
}

std::vector<int> await(Transport& transport, std::size_t count) {
  std::vector<int> slots;
  for (Waiter waiter({.sleep = true}); slots.size() < count;) {
    for (const Slot slot : transport.poll()) slots.push_back(slot);
    if (!waiter.idle({})) waiter.give_up({});
  }
  return slots;
}

template <typename T>
std::span<std::byte> bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

TEST(TransportContract, DeliversEverySizeAndReportsEachSlotOnce) {
  on_connected_ranks([](Transport& transport) {
    transport.reserve(8);
    for (const std::size_t bytes : {1, 7, 256, 257, 4096, 65537, 3'000'001}) {
      const std::vector sent(bytes, static_cast<std::byte>(transport.self() + 1));
      std::vector<std::byte> received(bytes);
      const std::array registrations{enrol(transport, sent), enrol(transport, received)};
      transport.post_send(Slot(7), neighbour(transport, 1), sent);
      transport.post_receive(Slot(2), neighbour(transport, -1), received);
      EXPECT_THAT(await(transport, 2), UnorderedElementsAre(2, 7));
      EXPECT_TRUE(received == std::vector(bytes, static_cast<std::byte>(neighbour(transport, -1) + 1)));
      EXPECT_TRUE(transport.poll().empty());
    }
  });
}

TEST(TransportContract, KeepsMessagesOfOnePairInOrderWhateverTheirSize) {
  on_connected_ranks([](Transport& transport) {
    constexpr int messages = 60;  // More than any window of a transport.
    transport.reserve(std::size_t{2} * messages);
    std::vector<std::vector<int>> sent;
    std::vector<std::vector<int>> received;
    std::vector<Registration> registrations;
    for (int i = 0; i < messages; ++i) {
      registrations.push_back(enrol(transport, sent.emplace_back(i % 3 == 0 ? 20'000 : 1, i)));
      registrations.push_back(enrol(transport, received.emplace_back(sent.back().size(), -1)));
      transport.post_send(Slot(messages - 1 - i), neighbour(transport, 1), std::as_bytes(std::span(sent[i])));
    }
    for (int i = 0; i < messages; ++i) {
      transport.post_receive(Slot(messages + i), neighbour(transport, -1),
                             std::as_writable_bytes(std::span(received[i])));
    }
    await(transport, std::size_t{2} * messages);
    EXPECT_TRUE(received == sent);
  });
}

TEST(TransportContract, KeepsPeersApart) {
  on_connected_ranks([](Transport& transport) {
    const int ranks = transport.size();
    transport.reserve(std::size_t{2} * ranks);
    int mine = transport.self();
    std::vector<int> theirs(ranks, mine);
    for (WorldRank peer(0); peer < ranks; ++peer) {
      if (peer == mine) continue;
      transport.post_receive(Slot(+peer), peer, bytes_of(theirs[peer]));
      transport.post_send(Slot(ranks + peer), peer, bytes_of(mine));
    }
    await(transport, std::size_t{2} * (ranks - 1));
    for (int peer = 0; peer < ranks; ++peer) EXPECT_EQ(theirs[peer], peer);
  });
}

TEST(TransportContract, BarrierAgreesOnTheLargestValue) {
  on_every_rank([](Transport& transport) {
    Barrier barrier(Group(transport), {.sleep = true});
    for (int holder = 0; holder < transport.size(); ++holder) {
      EXPECT_EQ(barrier.max(transport.self() == holder ? 10.5 + holder : -1), 10.5 + holder);
    }
  });
}

TEST(TransportContract, CarriesEveryAlgorithm) {
  on_every_rank([](Transport& transport) {
    check_every_algorithm(Group(transport), 1031, {.pipelining = {2000, 2}, .patience = {.sleep = true}});
  });
}

TEST(TransportContract, CarriesADevicesMemoryInStages) {
  on_every_rank([](Transport& wire) {
    StandInDevice device;
    const auto staged = stage_through_host(wire, device, {.piece_bytes = 1000});
    for (const Collective collective : all_values<Collective>()) {
      const auto schedule = make_schedule(collective, default_algorithm(collective), wire.size());
      for (const std::size_t count : {3, 5003}) {
        EXPECT_EQ(run_and_check(*schedule, Group(*staged), {collective, count}, false,
                                {.patience = {.sleep = true}}, device),
                  0);
      }
    }
  });
}

TEST(TransportContract, AReceiveThatNobodyAnswersNeverCompletesAndCanBeAbandoned) {
  on_connected_ranks([](Transport& transport) {
    transport.reserve(1);
    int value = 42;
    transport.post_receive(Slot(0), neighbour(transport, 1), bytes_of(value));
    for (int i = 0; i < 20; ++i) EXPECT_TRUE(transport.poll().empty());
    transport.abandon();
    EXPECT_EQ(value, 42);
  });
}

}  // namespace
}  // namespace coll
