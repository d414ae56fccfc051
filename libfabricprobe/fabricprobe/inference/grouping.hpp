#pragma once

#include <vector>

#include "fabricprobe/inference/partition.hpp"

namespace fabricprobe {

using Groups = std::vector<std::vector<int>>;

/// Which hosts do better with each other than with the rest.
struct Grouping {
  Groups groups;              ///< Of hosts, by their first. Just one if nothing shows.
  Groups above;               ///< Of those groups. None if nothing shows.
  std::vector<int> unplaced;  ///< Hosts that do no better with one group than with the next.
  double contrast = 1;        ///< How many times as much a pair costs between groups as within one.
  double evidence = 0;        ///< As for a Partition.

  [[nodiscard]] bool has_structure() const { return groups.size() > 1; }
  [[nodiscard]] bool is_plain() const { return evidence > 20; }
  /// By host. -1 if it is unplaced.
  [[nodiscard]] std::vector<int> group_of(std::size_t hosts) const;
};

/// From single readings, in any number for a pair and in either direction.
Grouping find_groups(int hosts, const std::vector<PairCost>& readings);

/// How many times as much a pair costs between these groups as within one.
double contrast_of(const std::vector<int>& group, const std::vector<PairCost>& readings);

}  // namespace fabricprobe
