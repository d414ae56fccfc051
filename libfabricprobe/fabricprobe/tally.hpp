#pragma once

#include <cstddef>
#include <map>

namespace fabricprobe {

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
