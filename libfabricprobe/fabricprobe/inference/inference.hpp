#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/base/source.hpp"
#include "fabricprobe/import/pair_table.hpp"
#include "fabricprobe/inference/grouping.hpp"
#include "fabricprobe/journal/finding.hpp"
#include "fabricprobe/topology/routing.hpp"

namespace fabricprobe {

/// A topology that was found from timings.
struct Inference {
  std::vector<std::string> hosts;
  Grouping
      grouping;  ///< Its groups are leaves, with their hosts in the order of their routes if that showed.
  std::string method;  ///< What showed them: "latency", "bandwidth" or "contention".
  int rounds = 0;      ///< Of probes.
  std::optional<RoutingModel> routing;
  std::optional<int> uplinks;      ///< Of a leaf, if they are fewer than its hosts.
  std::vector<double> uplink_gbs;  ///< By leaf: the most that was seen to leave it.

  /// "high", "low" or, with no structure, "none".
  [[nodiscard]] const char* certainty() const;
  [[nodiscard]] std::vector<std::string> names_of(const std::vector<int>& places) const;
  /// A host that is not placed has a switch to itself. Throws InputError for a name that Slurm cannot have.
  [[nodiscard]] Source topology_conf() const;
};

Inference infer_from(const PairTable& table);
/// They are suspects, since nothing can be retested.
std::vector<Finding> find_slow_hosts(const PairTable& table, const Inference& inference);

/// The hosts that do not do best with those that share their leaf in `stated`. Empty if there are none.
std::optional<Finding> find_misplaced(const Inference& inference, const Fabric& stated);

}  // namespace fabricprobe
