#pragma once

#include "fabricprobe/hardware/hardware.hpp"
#include "fabricprobe/isolate/search.hpp"
#include "fabricprobe/results/finding.hpp"

namespace fabricprobe {

/// One search for faults. Rails need not be cabled to each other, so each has its own.
struct Pass {
  std::string rail;  ///< Such as "mlx5_0:1". Empty where MPI picks the adapters.
  double port_gbs = 0;
  Terrain terrain;
  Isolation isolation;
};

/// At least one. Throws InputError.
std::vector<Pass> search_each_rail(const Site& site, Cluster& cluster, Hardware& hardware, bool matrix,
                                   std::uint64_t seed, const Notify& notify, const Notify& progress);

/// The one whose usual pair is fastest.
const Pass& fastest(const std::vector<Pass>& passes);

/// `stated_gbs` is what an adapter should carry.
std::vector<Finding> findings_of(const std::vector<Pass>& passes, std::optional<double> stated_gbs);

}  // namespace fabricprobe
