#pragma once

#include <string>
#include <vector>

#include "coll/index.hpp"
#include "fabricprobe/journal/host.hpp"

namespace fabricprobe {

/// A host's port on one rail, and the rank that probes through it.
struct Attachment {
  std::string host;
  std::string adapter;
  AdapterPort port;
  coll::WorldRank rank;
  // Once the rails are open.
  std::string gpu;           ///< The PCI address of the GPU that holds its buffers, if one does.
  bool near = true;          ///< Its buffers are beside it, so that nothing but its own PCIe path limits it.
  std::optional<int> cores;  ///< That its rank has for all its rails.
};

/// `host` with only the ports that `devices` names, each as `NAME` or `NAME:PORT`, or with all if it is
/// empty. Throws InputError if none of them is active.
HostInventory with_usable_ports(HostInventory host, const std::vector<std::string>& devices);

/// Sorts the hosts' ports into rails. Hosts with the usual number of ports match by position, since names
/// follow the PCI slots. Others match by name, so that one dead port shifts no other. Each host needs a rank.
std::vector<std::vector<Attachment>> find_rails(const std::vector<HostInventory>& hosts, bool only_best);

}  // namespace fabricprobe
