#pragma once

#include <string>
#include <vector>

#include "fabricprobe/inventory/counters.hpp"
#include "fabricprobe/inventory/inventory.hpp"

namespace fabricprobe {

/// Some hosts, and what is wrong with them.
struct HostReview {
  std::vector<HostInventory> hosts;
  CounterChanges counters;
  std::vector<Finding> findings;
};

/// Throws InputError.
HostReview review_host(const InventorySource& source);

/// From a results folder, a journal, or the joined output of `fabricprobe host --json`. Throws InputError.
HostReview review_recorded_hosts(const std::string& path, const Notify& notify);

/// A table of processors and devices, once for each of the commonest kinds of host.
std::string describe_hosts(const std::vector<HostInventory>& hosts);

}  // namespace fabricprobe
