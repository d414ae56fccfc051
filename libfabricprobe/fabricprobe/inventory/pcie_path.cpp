#include "fabricprobe/inventory/pcie_path.hpp"

#include <algorithm>
#include <vector>

#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/inventory/devices.hpp"

namespace fabricprobe {
namespace {

constexpr double gen3_gts = 8;
constexpr double gen6_gts = 64;

/// Up to Gen2 a byte takes ten bits, and up to Gen5 128 bits take 130. Gen6 has 242 bytes of packets in 256.
double pcie_coding_share(double gts) {
  if (gts < gen3_gts) return 0.8;
  return gts < gen6_gts ? 128.0 / 130 : 242.0 / 256;
}

double built_gbs(const PcieLink& link) {
  PcieRate rate = link.capability();
  // The driver of an idle GPU may also lower the speed that the card advertises.
  if (link.idles && rate.gts < gen3_gts) rate.gts = link.slot.gts;
  return rate.gts * rate.width * pcie_coding_share(rate.gts) / 8;
}

/// From a device up to the switch that it shares with `other`, or else up to the processor.
std::vector<PcieLink> links_towards(const HostInventory& host, const HostDevice& device,
                                    const HostDevice* other) {
  std::vector<PcieLink> links{device.pcie};
  // A hypervisor makes up its switches, and their rates.
  if (host.virtual_machine) return links;
  for (const PcieLink& link : device.upstream) {
    if (other != nullptr && std::ranges::count(other->bridges, link.pci) > 0) break;
    links.push_back(link);
  }
  return links;
}

/// Grace reaches the memory of its GPUs through NVLink, and their PCIe links only manage them.
bool is_joined_to_grace(const HostDevice& gpu) {
  return gpu.pcie.capability().width == 1 || contains(gpu.model, "GH200") || contains(gpu.model, "GB200") ||
         contains(gpu.model, "GB300");
}

}  // namespace

double pcie_path_gbs(const HostInventory& host, const HostDevice& adapter, const HostDevice* gpu) {
  std::vector<PcieLink> links = links_towards(host, adapter, gpu);
  if (gpu != nullptr && (share_a_switch(*gpu, adapter) || !is_joined_to_grace(*gpu)))
    std::ranges::copy(links_towards(host, *gpu, &adapter), std::back_inserter(links));
  double narrowest = 0;
  for (const PcieLink& link : links) {
    const double gbs = built_gbs(link);
    if (gbs > 0 && (narrowest == 0 || gbs < narrowest)) narrowest = gbs;
  }
  return narrowest;
}

}  // namespace fabricprobe
