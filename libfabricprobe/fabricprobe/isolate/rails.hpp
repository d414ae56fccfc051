#pragma once

#include "fabricprobe/isolate/search.hpp"
#include "fabricprobe/job/hardware.hpp"
#include "fabricprobe/journal/finding.hpp"

namespace fabricprobe {

/// One search for faults. Rails need not be cabled to each other, so each has its own.
struct RailSearch {
  std::string rail;  ///< Such as "mlx5_0:1". Empty where MPI picks the adapters.
  double port_gbs = 0;
  ProbeMap map;
  Isolation isolation;
};

/// At least one. Throws InputError.
std::vector<RailSearch> search_each_rail(const Allocation& allocation, Cluster& cluster, Hardware& hardware,
                                         bool matrix, std::uint64_t seed, const Notify& notify,
                                         const Notify& progress);

/// The one whose usual pair is fastest.
const RailSearch& fastest(const std::vector<RailSearch>& searches);

/// `stated_gbs` is what an adapter should carry.
std::vector<Finding> findings_of(const std::vector<RailSearch>& searches, std::optional<double> stated_gbs);

}  // namespace fabricprobe
