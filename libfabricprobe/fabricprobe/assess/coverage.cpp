#include "fabricprobe/assess/coverage.hpp"

#include <algorithm>

#include "fabricprobe/base/hostlist.hpp"

namespace fabricprobe {
namespace {

std::size_t hash_of(Check check, const std::string& part) {
  return std::hash<std::string>()(part) + static_cast<std::size_t>(check);
}

}  // namespace

Coverage::Coverage(std::span<const Run> runs) {
  for (const Run& run : runs) {
    const std::vector<std::string> hosts = run.hosts();
    const Config& config = run.config();
    const auto* cabling = run.last<Cabling>();
    if (!run.all<End>().empty() && !run.inspected()) add_hosts(Check::completion, hosts);
    if (std::ranges::any_of(run.all<Point>(), [](const Point& point) { return point.wrong.has_value(); }))
      add_hosts(Check::validation, hosts);
    for (const HostInventory& host : run.all<HostInventory>()) add_hosts(Check::inventory, {host.host});
    for (const CounterSnapshot& snapshot : run.all<CounterSnapshot>())
      add_hosts(Check::counters, {snapshot.host});
    // The log of a pair is a probe.
    if (run.imported() && hosts.size() == 2) add_hosts(Check::probes, hosts);
    if (const auto* probed = run.last<Probed>()) add_probes(*probed, cabling);
    for (const auto& [check, audited] : {std::pair{Check::cabling, config.cables},
                                         {Check::routes, config.tables},
                                         {Check::counters, config.counters}}) {
      if (audited && cabling != nullptr) add_cabling(check, *cabling);
    }
  }
  std::ranges::sort(checked_);
  checked_.erase(std::ranges::unique(checked_).begin(), checked_.end());
  checked_.shrink_to_fit();
}

void Coverage::add(Check check, const std::string& part) {
  checked_.push_back(hash_of(check, part));
}

void Coverage::add_hosts(Check check, const std::vector<std::string>& hosts, const std::string& adapter) {
  add(check, "");
  for (const std::string& host : hosts) {
    const std::string key = host_key(host) + "/";
    add(check, key);
    if (!adapter.empty()) add(check, key + adapter);
  }
}

void Coverage::add_probes(const Probed& probed, const Cabling* cabling) {
  for (const Probed::Adapter& adapter : probed.hosts) {
    if (adapter.sends && adapter.receives) add_hosts(Check::probes, {adapter.host}, adapter.name);
  }
  for (std::size_t i = 0; cabling != nullptr && i < cabling->cables.size(); ++i) {
    if (Probed::share(probed.up, i)) add(Check::probes, cabling->up(cabling->cables[i]));
    if (Probed::share(probed.down, i)) add(Check::probes, cabling->down(cabling->cables[i]));
  }
}

void Coverage::add_cabling(Check check, const Cabling& cabling) {
  add(check, "");
  for (const Cabling::Switch& node : cabling.switches) {
    add(check, node.name);
    for (const Cabling::Adapter& adapter : node.hosts) {
      add(check, adapter.host + "/" + adapter.name);
      add(check, node.name + ":" + std::to_string(adapter.port));
    }
  }
  for (const Cabling::Cable& cable : cabling.cables) {
    add(check, cabling.up(cable));
    add(check, cabling.down(cable));
  }
}

bool Coverage::would_find(const Finding& finding) const {
  const Check check = finding.cause->check;
  const auto checked = [&](const std::string& part) {
    return std::ranges::binary_search(checked_, hash_of(check, part));
  };
  if (!checked("")) return false;
  // An audit sees a cable from either end. The hosts of its findings are only affected.
  const bool audited = check == Check::cabling || check == Check::routes ||
                       (check == Check::counters && !finding.links.empty());
  if (audited) {
    return finding.links.empty() ? std::ranges::all_of(finding.switches, checked)
                                 : std::ranges::any_of(finding.links, checked);
  }
  return std::ranges::all_of(
             finding.hosts,
             [&](const std::string& host) { return checked(host_key(host) + "/" + finding.adapter); }) &&
         (check != Check::probes || std::ranges::all_of(finding.links, checked));
}

}  // namespace fabricprobe
