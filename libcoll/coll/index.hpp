#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <ranges>

namespace coll {

/// A position in one kind of sequence. It reads as an integer, but neither an integer nor another kind of
/// index converts to it, so a world rank cannot be passed where a group rank is meant.
template <typename Tag>
class Index {
 public:
  constexpr Index() = default;
  constexpr explicit Index(std::integral auto value) : value_(static_cast<std::int32_t>(value)) {}

  constexpr operator std::int32_t() const { return value_; }  // NOLINT(*-explicit-*)
  constexpr Index& operator++() {
    ++value_;
    return *this;
  }

  /// False for a default-constructed index, which points nowhere.
  [[nodiscard]] constexpr bool valid() const { return value_ >= 0; }

 private:
  std::int32_t value_ = -1;
};

/// Every index of a container, for a range-based loop.
template <typename Id>
constexpr auto ids(const auto& items) {
  return std::views::iota(0, static_cast<int>(items.size())) |
         std::views::transform([](int i) { return Id(i); });
}

/// A process of the launch, as the transport numbers it.
using WorldRank = Index<struct WorldRankTag>;
/// A position in the group that runs one collective.
using Rank = Index<struct RankTag>;

/// `value` modulo `size`, never negative.
constexpr int wrap(int value, int size) {
  return ((value % size) + size) % size;
}

}  // namespace coll
