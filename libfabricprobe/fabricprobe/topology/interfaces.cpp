// The names are those of systemd.net-naming-scheme, whose numbers are decimal.
#include "fabricprobe/topology/interfaces.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "fabricprobe/base/scanner.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

/// Cards of one kind get names that differ only in their numbers, and in whether they have a PCI domain.
std::string family_of(std::string name) {
  std::erase_if(name, [](char c) { return is_digit(c) || c == 'P'; });
  return name;
}

/// Removes a letter and its number from the front of a name, if they stand there.
std::optional<int> take_field(std::string_view& name, char letter) {
  if (!name.starts_with(letter)) return std::nullopt;
  Scanner scanner(name.substr(1));
  const std::optional<int> number = scanner.maybe_number();
  name = scanner.rest();
  return number;
}

}  // namespace

std::string pci_address_in(std::string_view name) {
  const std::array prefixes{"en", "ib", "roce"};
  const auto* prefix =
      std::ranges::find_if(prefixes, [&](const char* start) { return name.starts_with(start); });
  if (prefix == prefixes.end()) return "";
  name.remove_prefix(std::string_view(*prefix).size());
  const std::optional<int> domain = take_field(name, 'P');
  const std::optional<int> bus = take_field(name, 'p');
  const std::optional<int> slot = take_field(name, 's');
  const std::optional<int> function = take_field(name, 'f');
  if (!bus || !slot) return "";
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain.value_or(0), *bus, *slot, function.value_or(0));
}

std::vector<int> likely_port_order(const Fabric& fabric, const std::vector<EndpointId>& endpoints,
                                   std::size_t ports) {
  const auto name_at = [&](int place) { return fabric[endpoints[place]].adapter; };
  const auto address_at = [&](int place) { return pci_address_in(name_at(place)); };
  std::vector<int> order = first_numbers(endpoints.size());

  std::map<std::string, std::vector<int>> families;
  for (const int place : order) families[family_of(name_at(place))].push_back(place);
  std::erase_if(families, [&](const auto& family) { return family.second.size() != ports; });
  if (families.size() == 1 && ports > 1) order = families.begin()->second;

  if (std::ranges::none_of(order, &std::string::empty, address_at))
    std::ranges::stable_sort(order, {}, address_at);
  return order;
}

}  // namespace fabricprobe
