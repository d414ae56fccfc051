#pragma once

#include <string>

#include "fabricprobe/fabric/fabric.hpp"

namespace fabricprobe {

/// A topology.conf for Slurm's tree plugin. Each host is under the leaf of its first adapter.
std::string to_topology_conf(const Fabric& fabric);

/// A graph of the switches for Graphviz, with each leaf's hosts in its label and parallel cables as one edge.
std::string to_graphviz(const Fabric& fabric);

}  // namespace fabricprobe
