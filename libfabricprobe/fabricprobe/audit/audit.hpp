#pragma once

#include <string>
#include <vector>

#include "fabricprobe/journal/finding.hpp"
#include "fabricprobe/topology/network.hpp"
#include "fabricprobe/topology/port_counters.hpp"

namespace fabricprobe {

/// One difference between two snapshots of a fabric.
struct Change {
  /// "switch-removed", "switch-added", "cable-removed", "cable-added", "cable-moved", "rate-changed",
  /// "renamed" or "routes-changed".
  std::string what;
  std::vector<std::string> links;
  std::vector<std::string> hosts;
  std::string description;
  bool for_the_worse = false;
  std::vector<std::string> switches;
};

/// Nodes are matched by GUID where both snapshots have them, and else by name. Throws InputError if they have
/// no switch in common.
std::vector<Change> compare_snapshots(const Network& before, const Network& now);

struct Audit {
  /// One for each faulty cable, however many signs it shows, and then those about routes.
  std::vector<Finding> findings;
  /// Ports that had to wait to send. That is load and not a fault, so these are no findings.
  std::vector<Finding> congestion;
  std::vector<Change> changes;
  std::vector<std::string> remarks;  ///< What was seen and is no fault.
};

/// `before` is an earlier snapshot, or null. Throws InputError if it or the counters are from another fabric.
Audit audit_fabric(const Network& network, const std::vector<PortCounters>& counters, const Network* before);

}  // namespace fabricprobe
