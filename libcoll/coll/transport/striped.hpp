#pragma once

#include <vector>

#include "coll/transport/transport.hpp"

namespace coll {

/// Cuts each large message into one piece for each of `wires`, which join the same ranks. Switches that hash
/// connections can then spread it over their paths. All ranks must have as many.
std::unique_ptr<Transport> stripe(std::vector<std::unique_ptr<Transport>> wires);

}  // namespace coll
