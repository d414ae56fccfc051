#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <vector>

namespace fabricprobe {

/// Interpolates between neighbours. `values` must not be empty.
inline double quantile(std::vector<double> values, double fraction) {
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::ranges::nth_element(values, below);
  const double above = below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
  return *below + ((above - *below) * (position - static_cast<double>(below - values.begin())));
}

inline double median(std::vector<double> values) {
  return quantile(std::move(values), 0.5);
}

/// 0, 1, 2 and so on.
inline std::vector<int> first_numbers(std::size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// Enters a value in a map unless that has a smaller one for the key, and returns the one that stays.
template <typename Map>
Map::mapped_type keep_least(Map& least, const typename Map::key_type& key, typename Map::mapped_type value) {
  auto& kept = least.try_emplace(key, value).first->second;
  return kept = std::min(kept, value);
}

/// Counts values, to find out what is usual among peers.
template <typename T>
class Tally {
 public:
  void add(const T& value) {
    ++counts_[value];
    ++total_;
  }

  [[nodiscard]] std::size_t total() const { return total_; }
  [[nodiscard]] const std::map<T, std::size_t>& counts() const { return counts_; }

  /// On a tie the greatest wins, since faults only take away. With no values it is `T{}`.
  [[nodiscard]] T commonest() const {
    const std::pair<const T, std::size_t>* best = nullptr;
    for (const auto& entry : counts_) {
      if (best == nullptr || entry.second >= best->second) best = &entry;
    }
    return best == nullptr ? T{} : best->first;
  }

 private:
  std::map<T, std::size_t> counts_;
  std::size_t total_ = 0;
};

}  // namespace fabricprobe
