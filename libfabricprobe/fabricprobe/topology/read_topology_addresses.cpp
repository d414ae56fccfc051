// Slurm gives each task its path from the top switch down. A level may be a hostlist, or empty:
//
//   SLURM_TOPOLOGY_ADDR=spine[0-3].leaf0.n000
//   SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node
//
// In a ring it is `loop0:3.n000` and `ring:position.node`, and in a torus `torus:x:y:z.node`.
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
  std::map<std::string, int> positions;  ///< Of a ring's hosts.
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

  void add_to_ring(std::string_view address) {
    Scanner scanner(address);
    const std::string_view ring = scanner.until(":");
    const int position = scanner.number("a position in the ring");
    scanner.expect(".");
    const std::string host(scanner.rest());
    if (is_new(ring, scanner.rest())) link(ring, {host}, &Below::hosts);
    switches_[std::string(ring)].positions[host] = position;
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

/// `export -p` quotes it.
std::string_view value_of(std::string_view line, std::string_view assignment) {
  Scanner scanner(line);
  const auto words = split(scanner.skip_past(assignment) ? scanner.word() : "", "\"'");
  return words.empty() ? "" : words.front();
}

}  // namespace

bool has_torus_addresses(std::string_view text) {
  return contains(lower_case(text), "torus:x:y:z");
}

FabricBuilder read_topology_addresses(const Source& source, const Notify& notify) {
  if (has_torus_addresses(source.text)) throw torus_not_modelled();
  std::string_view pattern;
  for_each_line(source, [&](std::string_view line, int /*number*/) {
    pattern = std::max(pattern, value_of(line, "SLURM_TOPOLOGY_ADDR_PATTERN="));
  });
  SlurmPlugin plugin = SlurmPlugin::tree;
  if (Scanner(pattern).accept("block")) plugin = SlurmPlugin::block;
  if (Scanner(pattern).accept("ring")) plugin = SlurmPlugin::ring;
  Paths paths;
  for_each_line(source, [&](std::string_view line, int /*number*/) {
    const std::string_view address = value_of(line, "SLURM_TOPOLOGY_ADDR=");
    if (address.empty()) return;
    if (plugin == SlurmPlugin::ring && contains(address, ":")) return paths.add_to_ring(address);
    paths.add(address, std::ranges::count(pattern.empty() ? address : pattern, '.'));
  });

  SwitchTree tree;
  for (const auto& [name, members] : paths.switches()) {
    std::vector<std::string> hosts(members.hosts.begin(), members.hosts.end());
    std::ranges::sort(hosts, natural_less);
    std::map<std::string, int> positions = members.positions;
    std::ranges::stable_sort(hosts, {}, [&](const std::string& host) { return positions[host]; });
    tree.add({.name = name,
              .hosts = std::move(hosts),
              .children = {members.switches.begin(), members.switches.end()},
              .plugin = plugin});
  }
  return tree.cable(source.name, notify);
}

}  // namespace fabricprobe
