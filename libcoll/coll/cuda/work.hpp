#pragma once

#include <cstddef>
#include <cstdint>

#include "coll/memory/element.hpp"

#ifdef __CUDACC__
#define COLL_ANYWHERE __host__ __device__ __forceinline__
#else
#define COLL_ANYWHERE inline
#endif

// What one GPU thread does in each kernel. It is plain C++, so that a processor can test it too.
namespace coll::cuda {

struct Thread {
  std::size_t index;
  std::size_t count;
};

/// The widest load or store of one thread.
inline constexpr std::size_t pack_bytes = 16;

template <typename T, std::size_t width>
struct alignas(sizeof(T) * width) Pack {
  T lanes[width];  // NOLINT(*-c-arrays): std::array's members are not device functions.
};

template <std::size_t width, typename T>
COLL_ANYWHERE Pack<T, width> load(const T* from) {
  return *reinterpret_cast<const Pack<T, width>*>(from);
}

template <std::size_t width, typename T>
COLL_ANYWHERE void store(const Pack<T, width>& pack, T* to) {
  *reinterpret_cast<Pack<T, width>*>(to) = pack;
}

COLL_ANYWHERE std::size_t misalignment(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % pack_bytes;
}

/// Has `work.on<width>(i)` handle this thread's share of the elements: whole packs where `data` is aligned
/// and `work.packable()`, and single elements elsewhere. Neighbouring threads take neighbouring addresses.
template <typename Work>
COLL_ANYWHERE void share_out(Thread thread, Work& work) {
  constexpr std::size_t width = pack_bytes / sizeof(*work.data);
  const std::size_t to_boundary = (pack_bytes - misalignment(work.data)) % pack_bytes / sizeof(*work.data);
  const std::size_t head = work.packable() && to_boundary < work.count ? to_boundary : work.count;
  const std::size_t packs = (work.count - head) / width;
  for (std::size_t i = thread.index; i < packs; i += thread.count)
    work.template on<width>(head + (i * width));
  for (std::size_t i = thread.index; i < work.count - (packs * width); i += thread.count)
    work.template on<1>(i < head ? i : i + (packs * width));
}

template <typename T, ReduceOp op>
struct Reduce {
  T* data;
  std::size_t count;
  const T* a;
  const T* b;

  [[nodiscard]] COLL_ANYWHERE bool packable() const {
    return misalignment(a) == misalignment(data) && misalignment(b) == misalignment(data);
  }

  template <std::size_t width>
  COLL_ANYWHERE void on(std::size_t i) const {
    Pack<T, width> left = load<width>(a + i);
    const Pack<T, width> right = load<width>(b + i);
    for (std::size_t lane = 0; lane < width; ++lane)
      left.lanes[lane] = combine(op, left.lanes[lane], right.lanes[lane]);
    store(left, data + i);
  }
};

template <typename T>
struct Divide {
  T* data;
  std::size_t count;
  int divisor;

  static COLL_ANYWHERE bool packable() { return true; }

  template <std::size_t width>
  COLL_ANYWHERE void on(std::size_t i) const {
    Pack<T, width> pack = load<width>(data + i);
    for (T& lane : pack.lanes) lane = quotient(lane, divisor);
    store(pack, data + i);
  }
};

/// Endless repeats of some elements.
template <typename T>
struct Tile {
  const T* elements;
  std::size_t count;

  template <std::size_t width>
  [[nodiscard]] COLL_ANYWHERE Pack<T, width> at(std::size_t i) const {
    Pack<T, width> pack{};
    i %= count;
    for (T& lane : pack.lanes) {
      lane = elements[i];
      i = i + 1 == count ? 0 : i + 1;
    }
    return pack;
  }
};

struct Fill {
  std::byte* data;
  std::size_t count;
  Tile<std::byte> tile;

  static COLL_ANYWHERE bool packable() { return true; }

  template <std::size_t width>
  COLL_ANYWHERE void on(std::size_t i) const {
    store(tile.at<width>(i), data + i);
  }
};

/// The unsigned integer as wide as T. Comparing bits makes a NaN equal to itself.
template <typename T>
using Bits =
    std::conditional_t<sizeof(T) == 1, std::uint8_t,
                       std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                          std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

template <typename T>
struct CountWrong {
  const T* data;
  std::size_t count;
  Tile<T> tile;
  unsigned long long wrong = 0;  ///< In this thread's share.

  static COLL_ANYWHERE bool packable() { return true; }

  template <std::size_t width>
  COLL_ANYWHERE void on(std::size_t i) {
    const Pack<T, width> found = load<width>(data + i);
    const Pack<T, width> expected = tile.template at<width>(i);
    for (std::size_t lane = 0; lane < width; ++lane)
      wrong += found.lanes[lane] == expected.lanes[lane] ? 0 : 1;
  }
};

/// Calls `run` with the work of a reduction.
template <typename T, typename Run>
void with_reduce(ReduceOp op, T* target, std::size_t count, const T* a, const T* b, const Run& run) {
  if (op == ReduceOp::prod) return run(Reduce<T, ReduceOp::prod>{target, count, a, b});
  if (op == ReduceOp::min) return run(Reduce<T, ReduceOp::min>{target, count, a, b});
  if (op == ReduceOp::max) return run(Reduce<T, ReduceOp::max>{target, count, a, b});
  run(Reduce<T, ReduceOp::sum>{target, count, a, b});
}

}  // namespace coll::cuda
