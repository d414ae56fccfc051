#include "fabricprobe/inventory/properties.hpp"

#include <algorithm>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/inventory/cards.hpp"

namespace fabricprobe {
namespace {

/// Empty if the value is unknown.
template <typename T>
std::string figure(const char* before, const T& value, const char* after = "") {
  if (value == T{}) return "";
  if constexpr (std::is_arithmetic_v<T>) {
    return fmt::format("{}{:g}{}", before, static_cast<double>(value), after);
  } else {
    return before + value + after;
  }
}

std::string phrase(std::vector<std::string> parts) {
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// The one value that all devices have, or else each value with its devices.
template <typename Device, typename Describe>
std::string by_device(const std::vector<Device>& devices, const Describe& describe) {
  std::map<std::string, std::vector<std::string>> names;
  for (const Device& device : devices) names[std::invoke(describe, device)].push_back(device.name);
  names.erase("");
  if (names.size() == 1) return names.begin()->first;
  std::vector<std::string> groups;
  for (const auto& [value, own] : names) groups.push_back(fmt::format("{}: {}", brief_hostlist(own), value));
  return fmt::format("{}", fmt::join(groups, "; "));
}

template <typename Device>
std::string models(const std::vector<Device>& devices) {
  return devices.empty()
             ? "none"
             : std::to_string(devices.size()) + figure(" × ", by_device(devices, &HostDevice::model));
}

std::string ports(const HostAdapter& adapter) {
  std::vector<std::string> each;
  for (const AdapterPort& port : adapter.ports)
    each.push_back(phrase({port.state, port.link_layer, figure("", port.rate_gbs, " GB/s")}));
  return fmt::format("{}", fmt::join(each, " and "));
}

/// Without the ranks' numbers, which depend on the launch order.
std::string binding(const HostInventory& host) {
  std::vector<std::string> each;
  for (const RankBinding& rank : host.ranks)
    each.push_back(phrase({figure("CPUs ", format_cpus(rank.cpus)), rank.adapter, figure("GPU ", rank.gpu)}));
  std::ranges::sort(each, natural_less);
  return fmt::format("{}", fmt::join(each, "; "));
}

std::vector<NamePair> properties_of(const HostInventory& host) {
  const auto adapter_pcie = [](const HostDevice& d) {
    return phrase({figure("", d.pcie.now.gts, " GT/s"), figure("x", d.pcie.now.width)});
  };
  // An idle GPU slows its link to save power, so its present speed says nothing.
  const auto gpu_pcie = [](const HostDevice& d) {
    return phrase({figure("up to ", d.pcie.slot.gts, " GT/s"), figure("x", d.pcie.now.width)});
  };
  return {{"kernel", host.kernel},
          {"processor", host.cpu},
          {"cores", phrase({figure("sockets ", host.sockets), figure("cores ", host.cores),
                            figure("threads ", host.threads), figure("NUMA nodes ", host.numa_nodes)})},
          // The kernel's own share makes equal hosts differ by a few megabytes.
          {"memory", host.memory_bytes > 0
                         ? fmt::format("{:.0f} GiB", static_cast<double>(host.memory_bytes) / 0x1p30)
                         : ""},
          {"adapters", models(host.adapters)},
          {"adapter firmware", by_device(host.adapters, &HostAdapter::firmware)},
          {"adapter PCIe", by_device(host.adapters, adapter_pcie)},
          {"adapter ports", by_device(host.adapters, ports)},
          {"GPUs", models(host.gpus)},
          {"GPU PCIe", by_device(host.gpus, gpu_pcie)},
          {"rank binding", binding(host)}};
}

}  // namespace

std::vector<HostProperty> host_properties(const Runs& runs) {
  std::vector<HostProperty> properties;
  for (const HostInventory& host : all<HostInventory>(runs)) {
    const std::vector<NamePair> own = properties_of(with_cabled_adapters(host));
    properties.resize(own.size());
    for (std::size_t i = 0; i < own.size(); ++i) {
      properties[i].name = own[i].first;
      if (!own[i].second.empty()) properties[i].by_host[host.host] = own[i].second;
    }
  }
  std::erase_if(properties, [](const HostProperty& property) { return property.by_host.empty(); });
  return properties;
}

}  // namespace fabricprobe
