#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/inventory/review.hpp"

namespace fabricprobe {
namespace {

/// A host's value for each thing in which peers should agree. What is unknown is left out.
using Traits = std::map<std::string, std::string>;

std::string joined(const std::set<std::string>& values) {
  return fmt::format("{}", fmt::join(values, " and "));
}

/// Devices are compared by model and not by name, since one that is missing renames the rest.
template <typename Device>
void add_devices(const std::vector<Device>& devices, const std::string& kind, Traits& traits) {
  std::map<std::string, int> counts;
  std::map<std::string, std::set<std::string>> slots;
  for (const HostDevice& device : devices) {
    ++counts[device.model];
    PcieRate capability = device.pcie.capability();
    // A GPU's driver may lower the speed that the card advertises as well, but the slot's stays.
    if (device.pcie.idles) capability.gts = device.pcie.slot.gts;
    if (capability.width > 0) slots[device.model].insert(capability.name());
  }
  std::set<std::string> models;
  for (const auto& [model, count] : counts) models.emplace(trim(fmt::format("{} {}", count, model)));
  traits[kind] = devices.empty() ? "0" : joined(models);
  for (const auto& [model, rates] : slots)
    traits["PCIe slots of " + (model.empty() ? kind : model)] = joined(rates);
}

Traits traits_of(const HostInventory& host, std::uint64_t usual_memory) {
  Traits traits{{"kernel", host.kernel}, {"CPU", host.cpu}};
  for (const auto& [name, count] : {std::pair{"sockets", host.sockets},
                                    {"cores", host.cores},
                                    {"threads", host.threads},
                                    {"NUMA nodes", host.numa_nodes}}) {
    if (count > 0) traits[name] = std::to_string(count);
  }
  if (host.memory_bytes > 0) {
    // Firmware and kernels keep different amounts. One missing module of 48 is 2%.
    constexpr double tolerance = 0.015;
    const auto bytes = static_cast<double>(host.memory_bytes);
    const auto usual = static_cast<double>(usual_memory);
    traits["memory"] =
        fmt::format("{:.4g} GiB", std::ldexp(std::abs(bytes / usual - 1) < tolerance ? usual : bytes, -30));
  }
  add_devices(host.adapters, "adapters", traits);
  add_devices(host.gpus, "GPUs", traits);
  std::map<std::string, std::set<std::string>> sets;
  for (const HostAdapter& adapter : host.adapters) {
    const std::string model = adapter.model.empty() ? "adapters" : adapter.model;
    if (!adapter.firmware.empty()) sets["firmware of " + model].insert(adapter.firmware);
    for (const AdapterPort& port : adapter.ports) {
      if (!port.link_layer.empty()) sets["link layer of " + model].insert(port.link_layer);
    }
  }
  for (const auto& [name, values] : sets) traits[name] = joined(values);
  std::erase_if(traits, [](const auto& trait) { return trait.second.empty(); });
  return traits;
}

std::uint64_t median_memory(const std::vector<HostInventory>& hosts) {
  std::vector<std::uint64_t> sizes;
  for (const HostInventory& host : hosts) {
    if (host.memory_bytes > 0) sizes.push_back(host.memory_bytes);
  }
  std::ranges::sort(sizes);
  return sizes.empty() ? 0 : sizes[sizes.size() / 2];
}

using HostsByValue = std::map<std::string, std::vector<std::string>>;

/// On a tie the greatest, as in Tally, but with 16 above 8.
std::string usual_value(const HostsByValue& values) {
  return std::ranges::max_element(values,
                                  [](const auto& a, const auto& b) {
                                    return a.second.size() != b.second.size()
                                               ? a.second.size() < b.second.size()
                                               : natural_less(a.first, b.first);
                                  })
      ->first;
}

}  // namespace

std::vector<Finding> find_odd_hosts(const std::vector<HostInventory>& hosts) {
  const std::uint64_t usual_memory = median_memory(hosts);
  std::map<std::string, HostsByValue> traits;
  for (const HostInventory& host : hosts) {
    for (const auto& [name, value] : traits_of(host, usual_memory)) traits[name][value].push_back(host.host);
  }

  // Hosts of another make differ in many ways at once, and that is one finding.
  std::map<std::vector<std::string>, std::pair<std::vector<std::string>, Record>> by_hosts;
  for (auto& [name, values] : traits) {
    if (values.size() == 1) continue;
    const auto usual = values.extract(usual_value(values));
    std::vector<std::string> odd_hosts;
    std::vector<std::string> odd_values;
    for (const auto& [value, owners] : values) {
      odd_hosts.insert(odd_hosts.end(), owners.begin(), owners.end());
      odd_values.push_back(values.size() == 1 ? value : fmt::format("{} on {}", value, listed(owners, 2)));
    }
    std::ranges::sort(odd_hosts, natural_less);
    auto& [phrases, differences] = by_hosts[odd_hosts];
    phrases.push_back(fmt::format("{}: {}, against {} on {}", name, listed(odd_values, 3), usual.key(),
                                  counted(usual.mapped().size(), "other host")));
    differences.set(name, Record{{"usual", usual.key()}, {"others", values}});
  }

  std::vector<Finding> findings;
  for (const auto& [names, odd] : by_hosts) {
    findings.push_back({.cause = "host-differs",
                        .hosts = names,
                        .evidence = fmt::format("{}", fmt::join(odd.first, "; ")),
                        .details = {{"differences", odd.second}}});
  }
  return findings;
}

}  // namespace fabricprobe
