#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace coll {

/// SplitMix64 (Steele, Lea and Flood, 2014). The standard library's shuffle and distributions differ between
/// implementations, and a seed must mean the same host order everywhere.
class Random {
 public:
  explicit constexpr Random(std::uint64_t seed) : state_(seed) {}

  constexpr std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  /// A number from 0 to `bound - 1`. At 64 bits the bias of the modulo is too small to matter.
  constexpr std::size_t below(std::size_t bound) { return next() % bound; }

  /// Fisher-Yates, from the last item down.
  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t n = items.size(); n > 1; --n) std::swap(items[n - 1], items[below(n)]);
  }

 private:
  std::uint64_t state_;
};

/// A hash of two numbers.
constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  return Random(Random(a).next() ^ b).next();
}

}  // namespace coll
