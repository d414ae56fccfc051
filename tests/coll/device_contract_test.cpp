// What every device must do: the same as the host, bit for bit.
#include <gmock/gmock.h>

#include "coll/checked_run.hpp"
#include "coll/contract.hpp"
#include "coll/memory/element.hpp"
#include "coll/threads.hpp"
#include "coll/transport/staged.hpp"

namespace coll {
namespace {

using Bytes = std::vector<std::byte>;

class DeviceContract : public testing::Test {
 protected:
  void SetUp() override {
    try {
      device = open_test_device();
    } catch (const InvalidArgument& absent) {
      GTEST_SKIP() << absent.what();
    }
  }

  [[nodiscard]] Buffer upload(const Bytes& bytes) const {
    Buffer buffer = device->allocate(bytes.size());
    device->copy(buffer.bytes(), bytes.data());
    return buffer;
  }

  [[nodiscard]] Bytes download(const Buffer& buffer) const {
    Bytes bytes(buffer.size());
    device->copy(bytes, buffer.data());
    return bytes;
  }

  std::unique_ptr<Device> device;
};

/// Values that wrap in the narrow integers and round in the narrow floats. No zero, whose sign may differ.
Bytes elements(Datatype type, int step) {
  return with_element(type, [&]<typename T>(T) {
    std::vector<T> values;
    for (int i = 0; i < 1100; ++i)
      values.push_back(static_cast<T>(static_cast<Arithmetic<T>>(1 + (i * step % 241))));
    const std::span bytes = std::as_bytes(std::span(values));
    return Bytes(bytes.begin(), bytes.end());
  });
}

TEST_F(DeviceContract, ReducesLikeTheHostAtAnyAlignmentAndTouchesNothingElse) {
  for (const Datatype type : all_values<Datatype>()) {
    const std::size_t size = size_of(type);
    const Bytes other = elements(type, 29);
    const Buffer other_there = upload(other);
    for (const ReduceOp op : all_values<ReduceOp>()) {
      for (const auto [first, other_first, count] :
           {std::array{0, 0, 1024}, {1, 1, 1031}, {1, 2, 1031}, {1, 1, 1}, {0, 0, 0}}) {
        Bytes here = elements(type, 7);
        const Buffer there = upload(here);
        const auto reduce = [&, first = first, other_first = other_first, count = count](
                                const Memory& memory, std::span<std::byte> all, const std::byte* b) {
          const std::span part = all.subspan(first * size, count * size);
          memory.reduce(type, op, part, part.data(), b + (other_first * size));
          if (op == ReduceOp::avg) memory.divide(type, part, 7);
        };
        reduce(host_memory(), here, other.data());
        reduce(*device, there.bytes(), other_there.data());
        ASSERT_EQ(download(there), here)
            << name(type) << " " << name(op) << " from " << first << " + " << count;
      }
    }
  }
}

TEST_F(DeviceContract, FillsWithATileAndCountsTheElementsThatDiffer) {
  for (const Datatype type : all_values<Datatype>()) {
    const std::size_t size = size_of(type);
    Bytes tile = elements(type, 29);
    tile.resize(13 * size);
    Bytes here = elements(type, 7);
    const Buffer there = upload(here);
    const std::span part = there.bytes().subspan(size, 1031 * size);
    host_memory().fill(std::span(here).subspan(size, part.size()), tile);
    device->fill(part, tile);
    ASSERT_EQ(download(there), here) << name(type);
    EXPECT_EQ(device->count_wrong(type, part, tile), 0);

    for (const std::size_t element : {0, 1, 500, 1031, 1032}) here[element * size] ^= std::byte{1};
    device->copy(there.bytes(), here.data());
    EXPECT_EQ(device->count_wrong(type, part, tile), 3) << name(type);
  }
}

TEST_F(DeviceContract, RunsEveryAlgorithmStagedThroughTheHost) {
  run_on_threads(3, [](Transport& wire) {
    const auto own = open_test_device();
    const auto staged = stage_through_host(wire, *own, {.piece_bytes = 300});
    for (const std::size_t count : {0, 2, 2003}) check_every_algorithm(Group(*staged), count, {}, *own);
    check_every_algorithm(Group(*staged), 2003, {.pipelining = {1000, 3}, .pacing = Pacing::lockstep}, *own);
  });
}

}  // namespace
}  // namespace coll
