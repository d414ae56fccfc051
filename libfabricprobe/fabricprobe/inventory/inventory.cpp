#include "fabricprobe/inventory/inventory.hpp"

#include <algorithm>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/base/process.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/inventory/sysfs.hpp"

namespace fabricprobe {
namespace {

template <typename T>
void fill(T& value, const T& other) {
  if (value == T{}) value = other;
}

template <typename Device>
void fill_devices(std::vector<Device>& devices, const std::vector<Device>& others) {
  for (Device& device : devices) {
    const auto same =
        std::ranges::find(others, device.pcie.pci, [](const Device& other) { return other.pcie.pci; });
    if (same == others.end()) continue;
    fill(device.model, same->model);
    fill(device.numa, same->numa);
    fill(device.bridges, same->bridges);
  }
  if (devices.empty()) devices = others;
}

void fill_gaps(HostInventory& host, const HostInventory& other) {
  fill(host.host, other.host);
  fill(host.kernel, other.kernel);
  fill(host.cpu, other.cpu);
  fill(host.sockets, other.sockets);
  fill(host.cores, other.cores);
  fill(host.threads, other.threads);
  fill(host.memory_bytes, other.memory_bytes);
  if (host.numa.empty()) host.numa = other.numa;
  fill_devices(host.adapters, other.adapters);
  fill_devices(host.gpus, other.gpus);
}

}  // namespace

HostInventory read_inventory(const InventorySource& source) {
  const bool live = source.sysfs.empty() && source.hwloc_xml.empty();
  HostInventory host;
  if (live || !source.sysfs.empty()) host = read_sysfs(Sysfs(source.sysfs));
  if (!source.hwloc_xml.empty()) fill_gaps(host, read_hwloc_xml(source.hwloc_xml));
  if (live) {
    fill_gaps(host, discover_processors());
    for (const std::string& name : {this_slurm_node(), environment("FABRICPROBE_HOST")}) {
      if (!name.empty()) host.host = name;
    }
  }
  if (host.host.empty()) host.host = "unnamed";
  host.numa_nodes = static_cast<int>(host.numa.size());
  std::ranges::sort(host.numa, {}, &NumaNode::node);
  std::ranges::sort(host.adapters, natural_less, &HostAdapter::name);
  std::ranges::sort(host.gpus, {}, [](const HostDevice& gpu) { return gpu.pcie.pci; });
  for (std::size_t i = 0; i < host.gpus.size(); ++i) host.gpus[i].name = fmt::format("gpu{}", i);
  return host;
}

std::vector<HostInventory> inventories_of(const Runs& runs) {
  std::map<std::string, const HostInventory*> latest;
  for (const HostInventory& host : all<HostInventory>(runs)) latest[host.host] = &host;
  std::vector<HostInventory> hosts;
  for (const auto& [name, host] : latest) hosts.push_back(*host);
  std::ranges::sort(hosts, natural_less, &HostInventory::host);
  return hosts;
}

}  // namespace fabricprobe
