#include "fabricprobe/analysis/coverage.hpp"

#include <algorithm>

#include "fabricprobe/base/hostlist.hpp"

namespace fabricprobe {

Coverage::Coverage(const Runs& runs) {
  for (const Run& run : runs) {
    const std::vector<std::string> hosts = run.imported() || run.config().hosts.empty()
                                               ? run.opening.hosts
                                               : expand_hostlist(run.config().hosts);
    if (!run.all<End>().empty()) add(Check::completion, hosts);
    if (std::ranges::any_of(run.all<Point>(), [](const Point& point) { return point.wrong.has_value(); }))
      add(Check::validation, hosts);
    for (const HostInventory& host : run.all<HostInventory>()) add(Check::inventory, {host.host});
    for (const CounterSnapshot& snapshot : run.all<CounterSnapshot>()) add(Check::counters, {snapshot.host});
    // The log of a pair is a probe.
    if (run.imported() && hosts.size() == 2) add(Check::probes, hosts);
    if (const auto* probed = run.last<Probed>()) add_probes(*probed, run.last<Cabling>());
  }
}

void Coverage::add(Check check, const std::vector<std::string>& hosts, const std::string& adapter) {
  checked_.emplace(check, "");
  for (const std::string& host : hosts)
    checked_.insert({{check, host_key(host) + "/"}, {check, host_key(host) + "/" + adapter}});
}

void Coverage::add_probes(const Probed& probed, const Cabling* cabling) {
  for (const Probed::Adapter& adapter : probed.hosts) {
    if (adapter.sends && adapter.receives) add(Check::probes, {adapter.host}, adapter.name);
  }
  for (std::size_t i = 0; cabling != nullptr && i < cabling->cables.size(); ++i) {
    if (Probed::share(probed.up, i)) checked_.emplace(Check::probes, cabling->up(cabling->cables[i]));
    if (Probed::share(probed.down, i)) checked_.emplace(Check::probes, cabling->down(cabling->cables[i]));
  }
}

bool Coverage::would_find(const Finding& finding) const {
  const Check check = finding.cause->check;
  const auto checked = [&](const std::string& part) { return checked_.contains({check, part}); };
  return checked("") &&
         std::ranges::all_of(
             finding.hosts,
             [&](const std::string& host) { return checked(host_key(host) + "/" + finding.adapter); }) &&
         (check != Check::probes || std::ranges::all_of(finding.links, checked));
}

}  // namespace fabricprobe
