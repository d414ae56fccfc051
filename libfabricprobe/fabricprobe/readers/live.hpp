#pragma once

#include "fabricprobe/error.hpp"
#include "fabricprobe/fabric/builder.hpp"
#include "fabricprobe/routing/tables.hpp"

namespace fabricprobe {

struct LiveSubnet {
  FabricBuilder cabling;
  ForwardingTables tables;
};

/// Walks the InfiniBand subnet of this host's first active port, with queries that change nothing. It needs
/// access to /dev/infiniband/umad*, which usually means root. Throws InputError.
LiveSubnet discover_subnet(const Notify& notify);

}  // namespace fabricprobe
