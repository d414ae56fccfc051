// Slurm gives each task its path from the top switch down. A level may be a hostlist, or empty:
//
//   SLURM_TOPOLOGY_ADDR=spine[0-3].leaf0.n000
//   SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node
#include <algorithm>
#include <map>
#include <set>

#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/readers/readers.hpp"
#include "fabricprobe/readers/switch_tree.hpp"
#include "fabricprobe/text/scanner.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

struct Below {
  std::set<std::string> hosts;
  std::set<std::string> switches;
};

/// `levels` is how many names come before the node's, which may itself hold dots.
void add_address(std::map<std::string, Below>& tree, std::string_view address, std::ptrdiff_t levels) {
  std::vector<std::string> above;
  for (; levels > 0 && contains(address, "."); --levels) {
    const std::vector<std::string> names = expand_hostlist(address.substr(0, address.find('.')));
    address.remove_prefix(address.find('.') + 1);
    if (names.empty()) continue;
    if (above.size() * names.size() > max_hosts) throw InputError("the address names too many switches");
    for (const std::string& parent : above) tree[parent].switches.insert(names.begin(), names.end());
    above = names;
  }
  if (above.empty())
    throw InputError("the address '{}' names no switch: Slurm has no topology here", excerpt(address));
  for (const std::string& leaf : above) tree[leaf].hosts.emplace(address);
}

std::string_view value_of(std::string_view line, std::string_view assignment) {
  Scanner scanner(line);
  return scanner.skip_past(assignment) ? scanner.word() : "";
}

}  // namespace

FabricBuilder read_topology_addresses(const Source& source, const Notify& notify) {
  std::string_view pattern;
  for_each_line(source, [&](std::string_view line, int /*number*/) {
    pattern = std::max(pattern, value_of(line, "SLURM_TOPOLOGY_ADDR_PATTERN="));
  });
  std::map<std::string, Below> below;
  for_each_line(source, [&](std::string_view line, int /*number*/) {
    const std::string_view address = value_of(line, "SLURM_TOPOLOGY_ADDR=");
    if (!address.empty())
      add_address(below, address, std::ranges::count(pattern.empty() ? address : pattern, '.'));
  });

  SwitchTree tree;
  for (const auto& [name, members] : below) {
    std::vector<std::string> hosts(members.hosts.begin(), members.hosts.end());
    std::ranges::sort(hosts, natural_less);
    tree.add({.name = name,
              .hosts = std::move(hosts),
              .children = {members.switches.begin(), members.switches.end()},
              .is_block = pattern.starts_with("block") || pattern.starts_with("ring")});
  }
  return tree.cable(source.name, notify);
}

}  // namespace fabricprobe
