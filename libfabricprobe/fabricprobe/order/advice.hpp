#pragma once

#include <string>

#include "fabricprobe/order/orders.hpp"
#include "fabricprobe/predict/placement.hpp"
#include "fabricprobe/predict/planning.hpp"

namespace fabricprobe {

/// What one placement is predicted to give, in GB/s per node. All are zero if nothing leaves the node.
struct Throughput {
  double predicted_gbs = 0;
  double unhindered_gbs = 0;  ///< With no collision and no slow cable.
  double bound_gbs = 0;
  LinkId bound_link;
  bool sampled = false;
  double seconds = 0;
  double bytes = 0;  ///< Out of one node.
};

/// For the collective's default algorithm unless another is named, with a large buffer.
Throughput throughput_of(const Network& network, const Placement& placement, coll::Collective collective,
                         coll::Pacing pacing, const std::string& algorithm = "");

/// For a planned phase, beside a neighbour if there is one.
Throughput throughput_of(const Network& network, const Phase& phase, coll::Pacing pacing,
                         const std::optional<Phase>& neighbour = {});

/// The request's dimensions on these hosts. Those that lack the algorithm get their usual one.
std::vector<Phase> plan_phases(const Network& network, const std::vector<HostId>& hosts,
                               const OrderRequest& request, const std::string& algorithm = "");

struct JobThroughput {
  std::vector<Throughput> dimensions;
  Throughput whole;  ///< Of those that use the network, one after another.
};
JobThroughput throughput_of(const Network& network, const std::vector<HostId>& hosts,
                            const OrderRequest& request, const std::string& algorithm = "");

/// Where connections are hashed: what chance makes of a placement, and what more connections would gain.
/// Empty otherwise, or if nothing is lost.
std::string describe_hashing(const Network& network, const Phase& phase, coll::Pacing pacing);

/// Whether another order of the same hosts would do better.
struct Cure {
  JobThroughput now;
  Throughput best;
  std::string verdict;  ///< "none-needed", "cured", "improved", "host-set" or "no-better-order".
  std::string advice;
};

Cure find_cure(const Network& network, const Placement& placement, const OrderRequest& request,
               const std::string& algorithm);

}  // namespace fabricprobe
