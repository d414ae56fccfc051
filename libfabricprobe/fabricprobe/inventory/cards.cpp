#include "fabricprobe/inventory/cards.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

bool has_active_port(const HostAdapter& adapter) {
  return std::ranges::any_of(adapter.ports, &AdapterPort::active);
}

/// The physical functions that can be used, and the cards that are bonded. A bond is one RDMA device on a
/// card's first function, and stands for the other functions too.
std::set<std::string> usable_functions(const HostInventory& host) {
  std::set<std::string> usable;
  for (const HostAdapter& adapter : host.adapters) {
    if (!adapter.physfn.empty() || adapter.ports.empty() || adapter.management) continue;
    usable.insert(contains(adapter.name, "bond") ? card_of(adapter) : adapter.pcie.pci);
  }
  return usable;
}

}  // namespace

const std::string& physical_function(const HostAdapter& adapter) {
  return adapter.physfn.empty() ? adapter.pcie.pci : adapter.physfn;
}

std::string card_of(const HostAdapter& adapter) {
  const std::string& pci = physical_function(adapter);
  return pci.empty() ? adapter.name : pci.substr(0, pci.rfind('.'));
}

std::vector<const HostAdapter*> cabled_adapters(const HostInventory& host) {
  const std::set<std::string> usable = usable_functions(host);
  std::map<std::string, const HostAdapter*> stand_ins;
  for (const HostAdapter& adapter : host.adapters) {
    if (adapter.physfn.empty() || usable.contains(adapter.physfn) || usable.contains(card_of(adapter)))
      continue;
    const HostAdapter*& chosen = stand_ins[adapter.physfn];
    if (chosen == nullptr || (has_active_port(adapter) && !has_active_port(*chosen))) chosen = &adapter;
  }
  std::vector<const HostAdapter*> cabled;
  for (const HostAdapter& adapter : host.adapters) {
    if (adapter.physfn.empty() || stand_ins[adapter.physfn] == &adapter) cabled.push_back(&adapter);
  }
  return cabled;
}

HostInventory with_cabled_adapters(const HostInventory& host) {
  HostInventory cabled = host;
  cabled.adapters.clear();
  for (const HostAdapter* adapter : cabled_adapters(host)) cabled.adapters.push_back(*adapter);
  return cabled;
}

}  // namespace fabricprobe
