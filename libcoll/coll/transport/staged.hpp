#pragma once

#include <memory>

#include "coll/memory/device.hpp"
#include "coll/transport/transport.hpp"

namespace coll {

/// All ranks must agree on these.
struct Staging {
  /// Whether the wire can reach the device's memory. Then only small messages go through the host.
  bool direct = false;
  /// Large enough that starting a copy costs little, and small enough that copies and the wire overlap.
  std::size_t piece_bytes = std::size_t{512} << 10U;
};

/// Lets `wire` carry a device's memory. A message is cut into pieces that pass through pinned memory, so that
/// one is being copied while another travels. Messages in host memory pass unchanged, and a send and its
/// receive must be in the same kind of memory. The wire and the device must outlive the result.
std::unique_ptr<Transport> stage_through_host(Transport& wire, Device& device, const Staging& staging = {});

}  // namespace coll
