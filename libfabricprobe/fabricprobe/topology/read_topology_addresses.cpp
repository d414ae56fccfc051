// Slurm gives each task its path from the top switch down. A level may be a hostlist, or empty:
//
//   SLURM_TOPOLOGY_ADDR=spine[0-3].leaf0.n000
//   SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node
#include <algorithm>
#include <map>
#include <set>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/scanner.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/topology/readers.hpp"
#include "fabricprobe/topology/switch_tree.hpp"

namespace fabricprobe {
namespace {

struct Below {
  std::set<std::string> hosts;
  std::set<std::string> switches;
};

class Paths {
 public:
  /// `levels` is how many names come before the node's, which may itself hold dots.
  void add(std::string_view address, std::ptrdiff_t levels) {
    std::string_view above;
    for (; levels > 0 && contains(address, "."); --levels) {
      const std::string_view level = address.substr(0, address.find('.'));
      address.remove_prefix(level.size() + 1);
      if (split(level, ",").empty()) continue;
      if (!above.empty() && is_new(above, level)) link(above, expand_hostlist(level), &Below::switches);
      above = level;
    }
    if (above.empty())
      throw InputError("the address '{}' names no switch: Slurm has no topology here", excerpt(address));
    if (is_new(above, address)) link(above, {std::string(address)}, &Below::hosts);
  }

  [[nodiscard]] const std::map<std::string, Below>& switches() const { return switches_; }

 private:
  /// Each task repeats most of the path of the one before.
  bool is_new(std::string_view above, std::string_view below) { return seen_.emplace(above, below).second; }

  void link(std::string_view above, const std::vector<std::string>& names,
            std::set<std::string> Below::* kind) {
    const std::vector<std::string> parents = expand_hostlist(above);
    SwitchTree::check_name_count(names_ += parents.size() * names.size());
    for (const std::string& parent : parents) (switches_[parent].*kind).insert(names.begin(), names.end());
  }

  std::map<std::string, Below> switches_;
  std::set<std::pair<std::string_view, std::string_view>> seen_;
  std::size_t names_ = 0;
};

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
  Paths paths;
  for_each_line(source, [&](std::string_view line, int /*number*/) {
    const std::string_view address = value_of(line, "SLURM_TOPOLOGY_ADDR=");
    if (!address.empty()) paths.add(address, std::ranges::count(pattern.empty() ? address : pattern, '.'));
  });

  SwitchTree tree;
  for (const auto& [name, members] : paths.switches()) {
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
