#include <algorithm>
#include <map>
#include <set>

#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/isolate/results.hpp"

namespace fabricprobe {
namespace {

/// What Slurm calls each host. Those are left out whose names it would take for other nodes, as it does
/// `n[1-9]`, `a,b` and `ALL`, so that no command is offered for them.
std::map<std::string, std::string> slurm_nodes_of(const std::vector<std::string>& hosts) {
  std::map<std::string, std::string> nodes;
  for (std::size_t i = 0; const std::string& name : slurm_node_names(hosts, slurm_allocation())) {
    // --exclude reads a name with a slash as a file of names.
    const bool plain = printable(name).find_first_of(" ,[]/") == std::string::npos;
    if (plain && !name.empty() && lower_case(name) != "all") nodes.emplace(hosts[i], name);
    ++i;
  }
  return nodes;
}

/// One command for each host of the findings that are `chosen`.
std::vector<std::string> drain_commands(const std::vector<std::string>& hosts,
                                        const std::vector<Finding>& findings,
                                        const std::function<bool(const Finding&)>& chosen) {
  std::map<std::string, std::string> reasons;
  for (const Finding& finding : findings | std::views::filter(chosen)) {
    for (const std::string& host : finding.hosts) reasons.emplace(host, drain_reason(finding));
  }
  const auto nodes = slurm_nodes_of(hosts);
  std::vector<std::string> commands;
  for (const std::string& host : hosts) {
    if (!nodes.contains(host) || !reasons.contains(host)) continue;
    commands.push_back(fmt::format("scontrol update NodeName={} State=DRAIN Reason={}",
                                   shell_quote(nodes.at(host)),
                                   shell_quote("fabric-isolate: " + reasons.at(host))));
  }
  return commands;
}

/// Those that a probe or the inventory suspects, or that were not shown to work.
std::set<std::string> unfit_hosts(const FabricCheck& check) {
  std::set<std::string> unfit(check.lost.begin(), check.lost.end());
  for (const Finding& finding : check.findings) {
    if (finding.cause->drains || finding.proven) unfit.insert(finding.hosts.begin(), finding.hosts.end());
  }
  for (const RailSearch& search : check.searches) {
    for (const NicId nic : ids<NicId>(search.map.nics())) {
      if (!is_cleared(search, nic)) unfit.insert(search.map.nics()[nic].host);
    }
  }
  return unfit;
}

int count_broken_pairs(const RailSearch& search, const std::set<std::string>& unfit) {
  int pairs = 0;
  for (const std::optional<Evidence>* evidence : {&search.isolation.echoes, &search.isolation.streams}) {
    if (!*evidence) continue;
    for (const auto& [ends, record] : (*evidence)->records()) {
      const bool fit = !unfit.contains(search.map.nics()[ends.first].host) &&
                       !unfit.contains(search.map.nics()[ends.second].host);
      pairs += fit && record.level <= Reading::silent ? 1 : 0;
    }
  }
  return pairs;
}

std::string describe(const RailSearch& search) {
  const Isolation& seen = search.isolation;
  if (!seen.streams) return "";
  return fmt::format("# {}{} with probes of {}: the usual pair gets {} (spread {:.0f}%) and {} us\n",
                     search.name.empty() ? "" : search.name + ": ", counted(seen.rounds, "round"),
                     format_size(static_cast<std::size_t>(seen.stream.total())), format_rate(seen.usual_gbs),
                     100 * seen.streams->tolerance().noise, format_figure(seen.usual_latency_us));
}

}  // namespace

std::string describe_matrix(const Matrix& matrix) {
  const auto& [names, usual, rows] = matrix;
  std::string text = "# Percent of the usual rate; rows send and columns receive.\n";
  for (std::size_t row = 0; row < names.size(); ++row) {
    for (const std::optional<double>& cell : rows[row])
      text += cell ? fmt::format("{:4.0f}", 100 * *cell / usual) : "   -";
    text += fmt::format("  {}\n", names[row]);
  }
  return text;
}

IsolationSummary summary_of(const std::vector<std::string>& pool, const FabricCheck& check) {
  IsolationSummary summary{.drain = drain_commands(pool, check.findings, drains)};
  if (const RailSearch* best = check.fastest(); best != nullptr && best->isolation.streams) {
    summary.bytes = static_cast<std::size_t>(best->isolation.stream.total());
    summary.usual_gbs = best->isolation.usual_gbs;
    summary.usual_latency_us = best->isolation.usual_latency_us;
    summary.noise = best->isolation.streams->tolerance().noise;
  }
  const std::set<std::string> unfit = unfit_hosts(check);
  for (const RailSearch& search : check.searches) {
    const Isolation& seen = search.isolation;
    summary.rounds += seen.rounds;
    summary.broken_pairs += count_broken_pairs(search, unfit);
    if (!seen.streams) continue;
    summary.unresolved += static_cast<int>(seen.streams->open_paths(seen.streams->faults()).size());
    if (!search.name.empty()) summary.rails.push_back({search.name, seen.usual_gbs});
  }

  // Hosts that are all slow are no better for being alike.
  const bool vouches =
      summary.usual_gbs > 0 && std::ranges::count(check.findings, Cause("slow-fabric"), &Finding::cause) == 0;
  const auto nodes = slurm_nodes_of(pool);
  std::vector<std::string> excluded;
  for (const std::string& host : pool) {
    if (!unfit.contains(host)) {
      if (vouches) summary.healthy.push_back(host);
    } else if (nodes.contains(host)) {
      excluded.push_back(nodes.at(host));
    }
  }
  std::ranges::sort(excluded, natural_less);
  summary.exclude = fold_hostlist(excluded);
  return summary;
}

std::string describe_summary(const IsolationSummary& summary, const FabricCheck& check,
                             const std::vector<std::string>& pool) {
  std::string text;
  for (const RailSearch& search : check.searches) text += describe(search);
  text += fmt::format("{}: {} of {} healthy{}.\n",
                      check.findings.empty() ? "Nothing found" : counted(check.findings.size(), "finding"),
                      summary.healthy.size(), counted(pool.size(), "host"),
                      check.unchecked.empty() ? "" : ", as far as they were checked");
  if (!summary.exclude.empty())
    text += fmt::format("\nTo run without the others:\n  --exclude={}\n", shell_quote(summary.exclude));
  if (!summary.drain.empty())
    text += fmt::format("To drain those that are proven bad (this has not been run):\n  {}\n",
                        fmt::join(summary.drain, "\n  "));

  // With no topology nothing is proven, but the reader knows what the probes do not.
  const bool blind = std::ranges::any_of(
      check.searches, [](const RailSearch& s) { return s.map.knowledge() == Knowledge::nothing; });
  const std::vector<std::string> likely = drain_commands(pool, check.findings, [&](const Finding& finding) {
    return blind && finding.cause->drains && !drains(finding) && finding.side == "both" &&
           finding.hosts.size() == 1;
  });
  if (!likely.empty())
    text += fmt::format("Only if you know that it shares its switch with a healthy host:\n  {}\n",
                        fmt::join(likely, "\n  "));
  return text;
}

}  // namespace fabricprobe
