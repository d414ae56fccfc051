#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fabricprobe/topology/fabric.hpp"

// LLDP names a host's network interfaces, such as enp24s0np0. Verbs and NCCL name its adapters, such as
// mlx5_0.
namespace fabricprobe {

/// The PCI address that udev has put into a name such as `enp24s0np0`, `enP2p1s0f1np1` or `rocep24s0`. For a
/// virtual function it is that of the physical one. Empty if the name holds none.
std::string pci_address_in(std::string_view name);

/// The places in `endpoints` that are likeliest to be a host's `ports` RDMA ports, in the order in which the
/// kernel numbers those. Management interfaces are left out where their names give them away. This is a
/// guess.
std::vector<int> likely_port_order(const Fabric& fabric, const std::vector<EndpointId>& endpoints,
                                   std::size_t ports);

}  // namespace fabricprobe
