#pragma once

#include <string>

#include "fabricprobe/network/network.hpp"

namespace fabricprobe {

/// A host's first endpoint, or the one meant by `host/adapter` or `host adapter`. Throws InputError.
EndpointId find_endpoint(const Fabric& fabric, const std::string& name);

/// The links that leave a switch, as ibtracert shows them. With tables, nothing is assumed: a table that is
/// missing throws InputError, and one that misleads throws FaultError.
Route look_up_route(const Network& network, EndpointId from, EndpointId to);

}  // namespace fabricprobe
