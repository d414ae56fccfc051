#include "fabricprobe/journal/host.hpp"

#include <algorithm>
#include <charconv>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

template <typename Item, typename Test>
const Item* find_item(const std::vector<Item>& items, const Test& test) {
  const auto found = std::ranges::find_if(items, test);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

CpuSet parse_cpus(std::string_view text) {
  constexpr int most_cpus = 1 << 14;  // Twice what Linux can be built for.
  std::vector<std::pair<int, int>> ranges;
  for (const std::string_view range : split(text, ",")) {
    const std::size_t dash = range.find('-');
    const auto first = to_number<int>(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : to_number<int>(range.substr(dash + 1));
    if (!first || !last || *last < *first || *last >= most_cpus)
      throw InputError("'{}' is not a list of CPUs below the limit of {}, such as 0-15,64-79", excerpt(text),
                       most_cpus);
    ranges.emplace_back(*first, *last);
  }
  std::ranges::sort(ranges);
  CpuSet cpus;
  for (const auto& [first, last] : ranges) {
    for (int cpu = cpus.empty() ? first : std::max(first, cpus.back() + 1); cpu <= last; ++cpu)
      cpus.push_back(cpu);
  }
  return cpus;
}

std::string format_cpus(const CpuSet& cpus) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", cpus[first]);
    if (last > first) text += fmt::format("-{}", cpus[last]);
  }
  return text;
}

std::uint64_t parse_guid(std::string_view text) {
  constexpr std::size_t length = 16;
  std::string digits(text);
  std::erase(digits, ':');
  std::uint64_t guid = 0;
  if (digits.size() >= length)
    std::from_chars(&*(digits.end() - length), digits.data() + digits.size(), guid, 16);
  return guid;
}

std::string pci_address(std::string_view text) {
  std::vector<unsigned> fields;
  for (const std::string_view field : split(text, ":.")) {
    const auto [end, error] = std::from_chars(field.begin(), field.end(), fields.emplace_back(), 16);
    if (error != std::errc() || end != field.end()) return "";
  }
  if (fields.size() == 3) fields.insert(fields.begin(), 0);
  if (fields.size() != 4) return "";
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", fields[0], fields[1], fields[2], fields[3]);
}

std::string PcieRate::name() const {
  const std::string speed = gts > 0 ? fmt::format("{:g} GT/s", gts) : "";
  return width > 0 ? std::string(trim(fmt::format("{} x{}", speed, width))) : speed;
}

PcieRate PcieLink::capability() const {
  // A slot that claims less than the link is doing is a hypervisor's invention, or unknown.
  const auto lesser = [](auto of_card, auto of_slot, auto in_use) {
    return of_slot > 0 && of_slot >= in_use ? std::min(of_card, of_slot) : of_card;
  };
  return {lesser(card.gts, slot.gts, now.gts), lesser(card.width, slot.width, now.width)};
}

const HostAdapter* HostInventory::find_adapter(std::string_view name) const {
  return find_item(adapters, [&](const HostAdapter& adapter) { return adapter.name == name; });
}

const HostDevice* HostInventory::find_gpu(std::string_view pci) const {
  const std::string address = pci_address(pci);
  return find_item(gpus, [&](const HostDevice& gpu) { return !address.empty() && gpu.pcie.pci == address; });
}

const NumaNode* HostInventory::find_numa(std::optional<int> node) const {
  return find_item(numa, [&](const NumaNode& candidate) { return candidate.node == node; });
}

}  // namespace fabricprobe
