#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fabricprobe/journal/finding.hpp"
#include "fabricprobe/journal/host.hpp"
#include "fabricprobe/journal/run.hpp"

namespace fabricprobe {

/// Reads the counters of the devices of `host`. `sysfs` is as in InventorySource.
CounterSnapshot read_counters(const HostInventory& host, const std::string& sysfs = "");

struct CounterRise {
  std::string host;
  std::string port;
  std::string counter;
  std::uint64_t by = 0;
  bool at_least = false;  ///< It reached its limit, or was cleared in between.
};

struct CounterChanges {
  std::vector<CounterRise> errors;
  std::vector<CounterRise> congestion;  ///< Load, and no fault.
  std::vector<CounterRise> saturated;  ///< Error counters that were at their limit already, and so are blind.
};

/// Compares the snapshots of each host that is in both.
CounterChanges compare_counters(const std::vector<CounterSnapshot>& before,
                                const std::vector<CounterSnapshot>& after);

/// From the first to the last snapshot of each host, in the last run that has two.
CounterChanges counter_changes_of(std::span<const Run> runs);

/// "mlx5_0:1 of n001 symbol_error +12", for the largest few.
std::string describe_rises(std::vector<CounterRise> rises);

/// Whether it counts lost packets on a port that, unlike InfiniBand, may drop them when flows collide.
bool may_be_congestion(const CounterRise& rise, const HostInventory& host);

/// Adds `errors` to the findings that name their hosts, and appends `port-errors` findings for the rest.
void attach_errors(std::vector<Finding>& findings, const std::vector<CounterRise>& errors);

}  // namespace fabricprobe
