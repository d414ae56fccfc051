#pragma once

#include "coll/operation.hpp"
#include "fabricprobe/network/network.hpp"
#include "fabricprobe/placement/placement.hpp"

namespace fabricprobe {

/// The time that a set of hosts needs in any order, and the link that sets it.
struct Bound {
  double seconds = 0;
  LinkId link;
};

/// For alltoall, what the busiest link needs when every block goes straight to its owner. For allreduce, what
/// the slowest host needs to send the least that any algorithm can.
Bound busiest_link_bound(const Network& network, const Placement& placement,
                         const coll::Operation& operation);

}  // namespace fabricprobe
