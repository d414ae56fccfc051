#include "fabricprobe/isolate/summary.hpp"

#include <map>

#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/isolate/findings.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

/// By host. Errors alone drain none, since a port also counts those that others cause.
std::map<std::string, std::string> reasons_to_drain(const std::vector<Finding>& findings) {
  std::map<std::string, std::string> reasons;
  for (const Finding& finding : findings) {
    if (finding.cause == "port-errors") continue;
    std::string reason = finding.cause == "slow-host" ? "high latency" : finding.cause;
    if (finding.cause == "slow-host" && finding.details.contains("expected_gbs")) {
      reason =
          fmt::format("{:.0f}% of the usual bandwidth", 100 * finding.details["measured_gbs"].get<double>() /
                                                            finding.details["expected_gbs"].get<double>());
    }
    for (const std::string& host : finding.hosts) reasons.emplace(host, reason);
  }
  return reasons;
}

std::string describe(const Pass& pass) {
  const Isolation& seen = pass.isolation;
  return fmt::format("# {}{} with probes of {}: the usual pair gets {} GB/s (spread {:.0f}%) and {} us\n",
                     pass.rail.empty() ? "" : pass.rail + ": ", counted(seen.rounds, "round"),
                     format_size(seen.bytes), format_figure(seen.usual_gbs), 100 * seen.noise,
                     format_figure(seen.usual_latency_us));
}

}  // namespace

Shown matrix_of(const std::vector<Pass>& passes) {
  std::vector<std::string> names;
  for (const Pass& pass : passes) {
    for (const auto& station : pass.terrain.stations()) names.push_back(station.name());
  }
  std::vector rows(names.size(), std::vector<std::optional<double>>(names.size()));
  for (int first = 0; const Pass& pass : passes) {
    for (const Reading& seen : pass.isolation.observations) {
      std::optional<double>& cell = rows[first + seen.path.from][first + seen.path.to];
      cell = std::max(cell.value_or(0), seen.gbs);
    }
    first += pass.terrain.size();
  }

  const double usual = fastest(passes).isolation.usual_gbs;
  std::string text = "# Percent of the usual rate; rows send and columns receive.\n";
  for (std::size_t row = 0; row < names.size(); ++row) {
    for (const std::optional<double>& cell : rows[row])
      text += cell ? fmt::format("{:4.0f}", 100 * *cell / usual) : "   -";
    text += fmt::format("  {}\n", names[row]);
  }
  return {{{"kind", "matrix"}, {"hosts", names}, {"usual_gbs", usual}, {"gbs", rows}}, text};
}

Shown summary_of(const std::vector<std::string>& pool, const std::vector<Pass>& passes,
                 const std::vector<Finding>& findings) {
  const std::map<std::string, std::string> reasons = reasons_to_drain(findings);
  std::vector<std::string> healthy;
  std::vector<std::string> accused;
  std::vector<std::string> commands;
  for (const std::string& host : pool) {
    if (!reasons.contains(host)) {
      healthy.push_back(host);
      continue;
    }
    const std::optional<std::string> node = slurm_node_name(host);
    if (!node) continue;
    accused.push_back(*node);
    commands.push_back(fmt::format("scontrol update NodeName={} State=DRAIN Reason={}",
                                   shell_quote(accused.back()),
                                   shell_quote("fabric-isolate: " + reasons.at(host))));
  }
  std::ranges::sort(accused, natural_less);

  std::string text;
  int rounds = 0;
  int unresolved = 0;
  Record rails = Record::array();
  for (const Pass& pass : passes) {
    text += describe(pass);
    rounds += pass.isolation.rounds;
    unresolved += pass.isolation.unresolved;
    if (!pass.rail.empty()) rails.push_back({{"name", pass.rail}, {"usual_gbs", pass.isolation.usual_gbs}});
  }
  text += fmt::format("{}: {} of {} healthy.\n",
                      findings.empty() ? "Nothing found" : counted(findings.size(), "finding"),
                      healthy.size(), counted(pool.size(), "host"));
  if (!accused.empty()) {
    text += fmt::format(
        "\nTo run without the others:\n  --exclude={}\nTo drain them (this has not been run):\n  {}\n",
        shell_quote(fold_hostlist(accused)), fmt::join(commands, "\n  "));
  }
  const Isolation& best = fastest(passes).isolation;
  return {{{"kind", "summary"},
           {"findings", findings.size()},
           {"rounds", rounds},
           {"bytes", best.bytes},
           {"usual_gbs", best.usual_gbs},
           {"usual_latency_us", best.usual_latency_us},
           {"noise", best.noise},
           {"unresolved", unresolved},
           {"rails", rails},
           {"healthy", healthy},
           {"exclude", fold_hostlist(accused)},
           {"drain", commands}},
          text};
}

}  // namespace fabricprobe
