#pragma once

#include <string>

#include "fabricprobe/order/orders.hpp"
#include "fabricprobe/predict/placement.hpp"

namespace fabricprobe {

/// What one placement is predicted to give, in GB/s per node. All are zero if nothing leaves the node.
struct Throughput {
  double predicted_gbs = 0;
  double unhindered_gbs = 0;  ///< With no collision and no slow cable.
  double bound_gbs = 0;
  LinkId bound_link;
  bool sampled = false;
};

/// For the collective's default algorithm unless another is named, with a large buffer.
Throughput throughput_of(const Network& network, const Placement& placement, coll::Collective collective,
                         coll::Pacing pacing, const std::string& algorithm = "");

/// Where connections are hashed: what chance makes of a placement, and what more connections would gain.
/// Empty otherwise, or if nothing is lost.
std::string describe_hashing(const Network& network, const Placement& placement, coll::Collective collective,
                             coll::Pacing pacing, const std::string& algorithm = "");

/// Whether another order of the same hosts would do better.
struct Cure {
  Throughput now;
  Throughput best;
  std::string verdict;  ///< "none-needed", "cured", "improved", "host-set" or "no-better-order".
  std::string advice;
};

Cure find_cure(const Network& network, const Placement& placement, const OrderRequest& request,
               const std::string& algorithm);

}  // namespace fabricprobe
