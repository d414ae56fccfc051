#pragma once

#include <map>
#include <string>

#include "fabricprobe/topology/switch_graph.hpp"

namespace fabricprobe {

/// Parts of a fabric by their names, each with the share of its rate that it keeps: zero if it is lost. A
/// name is that of a switch, a port such as `e03:19`, a host, an adapter such as `gpu01/mlx5_3`, or a
/// hostlist of any of these. A port stands for its whole cable.
using Outage = std::map<std::string, double>;

/// Throws InputError for a name that the fabric lacks.
Health health_after(const Fabric& fabric, const Outage& outage);

}  // namespace fabricprobe
