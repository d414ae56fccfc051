#include "fabricprobe/report/inventory.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

const Record& list_at(const Record& record, const char* key) {
  static const Record none = Record::array();
  return record.contains(key) ? record.at(key) : none;
}

/// The known figures, each between its two texts.
std::string phrase(const Record& record, std::initializer_list<std::array<const char*, 3>> parts) {
  std::vector<std::string> known;
  for (const auto& [before, key, after] : parts) {
    if (text_at(record, key).empty()) continue;
    const Record& value = record.at(key);
    known.push_back(
        before + (value.is_number() ? fmt::format("{:g}", value.get<double>()) : plain_text(value)) + after);
  }
  return fmt::format("{}", fmt::join(known, ", "));
}

/// The one value that all devices have, or else each value with its devices.
template <typename Describe>
std::string by_device(const Record& devices, const Describe& describe) {
  std::map<std::string, std::vector<std::string>> names;
  for (const Record& device : devices) {
    if (const std::string value = describe(device); !value.empty())
      names[value].push_back(text_at(device, "name"));
  }
  if (names.size() == 1) return names.begin()->first;
  std::vector<std::string> groups;
  for (const auto& [value, own] : names) groups.push_back(fmt::format("{}: {}", brief_hostlist(own), value));
  return fmt::format("{}", fmt::join(groups, "; "));
}

std::string models(const Record& devices) {
  if (devices.empty()) return "none";
  const std::string model = by_device(devices, [](const Record& d) { return text_at(d, "model"); });
  return std::to_string(devices.size()) + (model.empty() ? "" : " × " + model);
}

std::string ports(const Record& adapter) {
  std::vector<std::string> each;
  for (const Record& port : list_at(adapter, "ports"))
    each.push_back(phrase(port, {{"", "state", ""}, {"", "link_layer", ""}, {"", "rate_gbs", " GB/s"}}));
  return fmt::format("{}", fmt::join(each, " and "));
}

/// Without the ranks' numbers, which depend on the launch order.
std::string binding(const Record& host) {
  std::vector<std::string> each;
  for (const Record& rank : list_at(host, "ranks"))
    each.push_back(phrase(rank, {{"CPUs ", "cpus", ""}, {"", "adapter", ""}, {"GPU ", "gpu", ""}}));
  std::ranges::sort(each, natural_less);
  return fmt::format("{}", fmt::join(each, "; "));
}

std::vector<std::pair<const char*, std::string>> traits_of(const Record& host) {
  const Record& adapters = list_at(host, "adapters");
  const Record& gpus = list_at(host, "gpus");
  // The kernel's own share makes equal hosts differ by a few megabytes.
  const auto memory = number_at(host, "memory_bytes");
  return {{"kernel", text_at(host, "kernel")},
          {"processor", text_at(host, "cpu")},
          {"cores", phrase(host, {{"sockets ", "sockets", ""},
                                  {"cores ", "cores", ""},
                                  {"threads ", "threads", ""},
                                  {"NUMA nodes ", "numa_nodes", ""}})},
          {"memory", memory ? fmt::format("{:.0f} GiB", *memory / 0x1p30) : ""},
          {"adapters", host.contains("adapters") ? models(adapters) : ""},
          {"adapter firmware", by_device(adapters, [](const Record& d) { return text_at(d, "firmware"); })},
          {"adapter PCIe", by_device(adapters,
                                     [](const Record& d) {
                                       return phrase(d, {{"", "pcie_gts", " GT/s"}, {"x", "pcie_width", ""}});
                                     })},
          {"adapter ports", by_device(adapters, ports)},
          {"GPUs", host.contains("gpus") ? models(gpus) : ""},
          // An idle GPU slows its link to save power, so its present speed says nothing.
          {"GPU PCIe", by_device(gpus,
                                 [](const Record& d) {
                                   return phrase(
                                       d, {{"up to ", "pcie_slot_gts", " GT/s"}, {"x", "pcie_width", ""}});
                                 })},
          {"rank binding", binding(host)}};
}

}  // namespace

std::vector<Trait> inventory_of(const Results& results) {
  std::vector<Trait> traits;
  for (const Record* host : results.all("host")) {
    const auto own = traits_of(*host);
    traits.resize(own.size());
    for (std::size_t i = 0; i < own.size(); ++i) {
      traits[i].name = own[i].first;
      if (!own[i].second.empty()) traits[i].by_host[text_at(*host, "host")] = own[i].second;
    }
  }
  std::erase_if(traits, [](const Trait& trait) { return trait.by_host.empty(); });
  return traits;
}

}  // namespace fabricprobe
