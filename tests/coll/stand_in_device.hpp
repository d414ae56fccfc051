#pragma once

#include <cstdlib>
#include <cstring>
#include <optional>
#include <vector>

#include "coll/cuda/work.hpp"
#include "coll/memory/device.hpp"

template <typename Work>
Work launch(Work work) {
  constexpr std::size_t threads = 7;
  for (std::size_t thread = 0; thread < threads; ++thread) coll::cuda::share_out({thread, threads}, work);
  return work;
}

/// A GPU made of host memory. Touching one of its addresses crashes, its copies happen only some polls after
/// they were started, and its kernels are the real ones, run for one thread after another.
class StandInDevice final : public coll::Device {
 public:
  /// Where the bytes at an address really are. Host addresses stay as they are.
  template <typename T = std::byte>
  static T* behind(const void* address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(address) & ~unmapped);
  }

  [[nodiscard]] coll::Buffer allocate(std::size_t bytes) const override {
    const auto address = reinterpret_cast<std::uintptr_t>(new std::byte[bytes]{}) | unmapped;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {{reinterpret_cast<std::byte*>(address), bytes}, [](void* data) { delete[] behind(data); }};
  }
  [[nodiscard]] coll::Buffer allocate_pinned(std::size_t bytes) const override {
    return coll::host_memory().allocate(bytes);
  }
  [[nodiscard]] std::size_t free_bytes() const override { return SIZE_MAX; }

  void copy(std::span<std::byte> target, const std::byte* source) const override {
    std::copy_n(behind(source), target.size(), behind(target.data()));
  }

  void reduce(coll::Datatype type, coll::ReduceOp op, std::span<std::byte> target, const std::byte* a,
              const std::byte* b) const override {
    coll::with_element(type, [&]<typename T>(T) {
      coll::cuda::with_reduce(op, behind<T>(target.data()), target.size() / sizeof(T), behind<T>(a),
                              behind<T>(b), [](const auto& work) { launch(work); });
    });
  }

  void divide(coll::Datatype type, std::span<std::byte> data, int divisor) const override {
    coll::with_element(type, [&]<typename T>(T) {
      launch(coll::cuda::Divide<T>{behind<T>(data.data()), data.size() / sizeof(T), divisor});
    });
  }

  void fill(std::span<std::byte> data, std::span<const std::byte> tile) const override {
    launch(coll::cuda::Fill{behind(data.data()), data.size(), {tile.data(), tile.size()}});
  }

  [[nodiscard]] std::size_t count_wrong(coll::Datatype type, std::span<const std::byte> data,
                                        std::span<const std::byte> tile) const override {
    return coll::with_element(type, [&](auto element) -> std::size_t {
      using T = coll::cuda::Bits<decltype(element)>;
      const coll::cuda::Tile<T> repeats{behind<T>(tile.data()), tile.size() / sizeof(T)};
      return launch(coll::cuda::CountWrong<T>{behind<T>(data.data()), data.size() / sizeof(T), repeats})
          .wrong;
    });
  }

  void reserve(std::size_t tickets) override { copies_.resize(std::max(tickets, copies_.size())); }

  void start_copy(Ticket ticket, Direction direction, std::span<std::byte> target,
                  const std::byte* source) override {
    const std::byte* on_device = direction == Direction::to_host ? source : target.data();
    if (copies_.at(ticket) || behind(on_device) == on_device) std::abort();
    copies_[ticket] = {target, source, static_cast<int>(copies_started++ % 4)};
  }

  [[nodiscard]] bool copied(Ticket ticket) override {
    std::optional<Copy>& pending = copies_.at(ticket);
    if (!pending) return true;
    if (pending->polls_left-- > 0) return false;
    copy(pending->target, pending->source);
    pending.reset();
    return true;
  }

  [[nodiscard]] long copies_in_flight() const {
    return std::ranges::count_if(copies_, &std::optional<Copy>::has_value);
  }

  std::size_t copies_started = 0;

 private:
  static constexpr std::uintptr_t unmapped = std::uintptr_t{1} << 55U;

  struct Copy {
    std::span<std::byte> target;
    const std::byte* source;
    int polls_left;
  };

  std::vector<std::optional<Copy>> copies_;
};
