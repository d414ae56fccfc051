#pragma once

#include <string>
#include <vector>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/inventory/counters.hpp"
#include "fabricprobe/inventory/inventory.hpp"
#include "fabricprobe/journal/finding.hpp"
#include "fabricprobe/journal/host.hpp"

namespace fabricprobe {

/// Some hosts, and what is wrong with them.
struct HostReview {
  std::vector<HostInventory> hosts;
  CounterChanges counters;
  std::vector<Finding> findings;
  std::vector<std::string> unchecked;
  bool excerpt = false;  ///< The hosts may have devices that the input leaves out.
  bool shows_ports = true;
};

/// What the site knows of its hosts. One host alone cannot tell that an adapter is missing, or that all are
/// slow.
struct ExpectedPorts {
  std::optional<int> count;
  std::optional<double> gbs;
};

/// Throws InputError.
HostReview review_host(const InventorySource& source);

/// From a results folder, a journal, the joined output of `fabricprobe host --json`, or that of `lspci -vvv`.
/// Throws InputError.
HostReview review_recorded_hosts(const std::string& path, const Notify& notify);

/// `pcie-degraded`, `port-down`, `slow-port`, `flapping-port`, `acs-redirect`, `far-device` and
/// `host-differs`. Hosts with the same trouble share one finding.
std::vector<Finding> inventory_findings(const std::vector<HostInventory>& hosts);

/// Adds `port-down` and `slow-port` for the hosts that fall short, unless a finding has the reason already.
void add_unmet_expectations(const std::vector<HostInventory>& hosts, const ExpectedPorts& expected,
                            std::vector<Finding>& findings);

/// What those checks had to pass over, each with the reason.
std::vector<std::string> inventory_gaps(const std::vector<HostInventory>& hosts);

/// The `host-differs` among the findings.
std::vector<Finding> find_odd_hosts(const std::vector<HostInventory>& hosts);

}  // namespace fabricprobe
