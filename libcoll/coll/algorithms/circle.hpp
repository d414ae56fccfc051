#pragma once

#include <vector>

#include "coll/locality.hpp"

namespace coll {

/// The ranks of some nodes, seated round a table.
class Circle {
 public:
  /// Each node's ranks start `turn` places on.
  explicit Circle(const std::vector<NodeRanks>& nodes, std::size_t turn = 0) {
    for (const NodeRanks& node : nodes) {
      for (std::size_t i = 0; i < node.size(); ++i) seated_.push_back(node[(i + turn) % node.size()]);
    }
    seats_.resize(seated_.size());
    for (int seat = 0; seat < size(); ++seat) seats_[seated_[seat]] = seat;
  }

  [[nodiscard]] int size() const { return static_cast<int>(seated_.size()); }
  [[nodiscard]] int seat(Rank rank) const { return seats_[rank]; }
  /// The rank `distance` seats further round.
  [[nodiscard]] Rank beside(Rank rank, int distance) const {
    return seated_[wrap(seats_[rank] + distance, size())];
  }

 private:
  std::vector<Rank> seated_;
  std::vector<int> seats_;
};

inline int count_ranks(const std::vector<NodeRanks>& nodes) {
  std::size_t ranks = 0;
  for (const NodeRanks& node : nodes) ranks += node.size();
  return static_cast<int>(ranks);
}

}  // namespace coll
