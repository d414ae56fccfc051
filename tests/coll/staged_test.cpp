#include "coll/transport/staged.hpp"

#include <gmock/gmock.h>

#include "coll/checked_run.hpp"
#include "coll/contract.hpp"
#include "coll/spy.hpp"
#include "coll/stand_in_device.hpp"
#include "coll/threads.hpp"

std::unique_ptr<coll::Device> open_test_device() {
  return std::make_unique<StandInDevice>();
}

namespace coll {
namespace {

using testing::ElementsAre;

std::size_t exchange(Transport& staged, const Device& device, std::size_t bytes) {
  return run_and_check(*make_schedule(Collective::alltoall, "shift", 2), Group(staged),
                       {Collective::alltoall, bytes / sizeof(float)}, false, {}, device);
}

TEST(Staging, CutsAMessageIntoPiecesAndLetsFourTravelAtOnce) {
  run_on_threads(2, [](Transport& wire) {
    Spy spy(wire);
    StandInDevice device;
    EXPECT_EQ(exchange(*stage_through_host(spy, device, {.piece_bytes = 400}), device, 1000), 0);
    EXPECT_THAT(spy.sizes, ElementsAre(400, 400, 200, 400, 400, 200));
  });
  run_on_threads(2, [](Transport& wire) {
    if (wire.self() == 1) return;
    Spy spy(wire);
    StandInDevice device;
    const auto staged = stage_through_host(spy, device, {.piece_bytes = 400});
    const Buffer data = device.allocate(4000);
    const Registration registration = staged->register_memory(data.bytes(), device);
    staged->reserve(1);
    staged->post_send(Slot(0), WorldRank(1), data.bytes());
    bool overlapped = false;
    for (int i = 0; i < 50; ++i) {
      EXPECT_TRUE(staged->poll().empty());
      overlapped |= !spy.sizes.empty() && device.copies_in_flight() > 0;
    }
    EXPECT_TRUE(overlapped);
    EXPECT_EQ(spy.most_in_flight, 4);
    staged->abandon();
  });
}

/// A wire that reaches the stand-in's memory.
class DirectWire final : public Spy {
 public:
  using Spy::Spy;
  void post_send(Slot slot, WorldRank to, std::span<const std::byte> data) override {
    Spy::post_send(slot, to, {StandInDevice::behind(data.data()), data.size()});
  }
  void post_receive(Slot slot, WorldRank from, std::span<std::byte> data) override {
    Spy::post_receive(slot, from, {StandInDevice::behind(data.data()), data.size()});
  }
};

TEST(Staging, TheDirectPathCopiesOnlySmallMessages) {
  run_on_threads(2, [](Transport& inner) {
    DirectWire wire(inner);
    StandInDevice device;
    const auto staged = stage_through_host(wire, device, {.direct = true, .piece_bytes = 400});
    EXPECT_EQ(exchange(*staged, device, 1000), 0);
    EXPECT_THAT(wire.sizes, ElementsAre(1000, 1000));
    EXPECT_EQ(device.copies_started, 0);
    EXPECT_EQ(exchange(*staged, device, 256), 0);
    EXPECT_EQ(device.copies_started, 4);
  });
}

}  // namespace
}  // namespace coll
