#pragma once

#include <vector>

#include "fabricprobe/analysis/audit_changes.hpp"
#include "fabricprobe/journal/finding.hpp"
#include "fabricprobe/topology/port_counters.hpp"

namespace fabricprobe {

struct Audit {
  /// One for each faulty cable, however many signs it shows, and then those about routes.
  std::vector<Finding> findings;
  /// Ports that had to wait to send. That is load and not a fault, so these are no findings.
  std::vector<Finding> congestion;
  std::vector<Change> changes;
};

/// `before` is an earlier snapshot, or null. Throws InputError if it or the counters are from another fabric.
Audit audit_fabric(const Network& network, const std::vector<PortCounters>& counters, const Network* before);

}  // namespace fabricprobe
