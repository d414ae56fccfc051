#pragma once

#include <string>
#include <vector>

#include "fabricprobe/journal/host.hpp"

// The kernel lists RDMA devices. Several of them can be one card, and even share one cable.
namespace fabricprobe {

/// The PCI address of the physical function that an adapter is, or belongs to. Empty for Soft-RoCE.
const std::string& physical_function(const HostAdapter& adapter);

/// What the devices of one card have in common: the PCI address without the function.
std::string card_of(const HostAdapter& adapter);

/// The adapters that stand for a host's cables. A physical function stands for its virtual functions. Where
/// it cannot be used, as in a pod, one of them takes its place, and that is an active one if there is any.
std::vector<const HostAdapter*> cabled_adapters(const HostInventory& host);

/// The host with only its `cabled_adapters`.
HostInventory with_cabled_adapters(const HostInventory& host);

}  // namespace fabricprobe
