#pragma once

#include <string>
#include <vector>

#include "fabricprobe/topology/network.hpp"

namespace fabricprobe {

/// One difference between two snapshots of a fabric.
struct Change {
  /// "cable-removed", "cable-added", "cable-moved", "rate-changed", "renamed" or "routes-changed".
  std::string what;
  std::vector<std::string> links;
  std::vector<std::string> hosts;
  std::string description;
  bool for_the_worse = false;
};

/// Nodes are matched by GUID where both snapshots have them, and else by name. Throws InputError if they have
/// no switch in common.
std::vector<Change> compare_snapshots(const Network& before, const Network& now);

}  // namespace fabricprobe
