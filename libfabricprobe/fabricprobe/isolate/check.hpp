#pragma once

#include <deque>

#include "fabricprobe/isolate/search.hpp"
#include "fabricprobe/job/rate_check.hpp"

namespace fabricprobe {

/// One search for faults. Rails need not be cabled to each other, so each has its own.
struct RailSearch {
  std::string name;              ///< Such as "mlx5_0:1". Empty where MPI picks the adapters.
  std::vector<Attachment> rail;  ///< Likewise empty.
  ProbeMap map;
  Isolation isolation;  ///< It is about the map's parts.

  [[nodiscard]] double usual_gbs() const { return isolation.usual_gbs(map); }
};

struct FabricCheck : Checked {
  std::deque<RailSearch> searches;
  std::vector<std::string> lost;  ///< Hosts.

  /// The one whose usual pair is fastest. Null if no stream arrived.
  [[nodiscard]] const RailSearch* fastest() const;
};

/// Searches each of the hardware's rails, or else what MPI uses, and leaves the ranks with the adapters that
/// they had. Throws InputError.
FabricCheck check_fabric(const JobRequest& request, const Allocation& allocation, Cluster& cluster,
                         Hardware& hardware, Effort effort, const Notify& progress);

}  // namespace fabricprobe
