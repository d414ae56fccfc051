#include "fabricprobe/isolate/results.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/job/fabric_view.hpp"

namespace fabricprobe {
namespace {

/// By host.
std::map<std::string, std::string> reasons_to_drain(const std::vector<Finding>& findings) {
  std::map<std::string, std::string> reasons;
  for (const Finding& finding : findings) {
    if (!finding.cause->drains) continue;
    std::string reason(finding.metric == "latency" ? "high latency" : finding.cause->name);
    if (finding.measured_gbs && finding.expected_gbs)
      reason =
          fmt::format("{:.0f}% of the usual bandwidth", 100 * *finding.measured_gbs / *finding.expected_gbs);
    for (const std::string& host : finding.hosts) reasons.emplace(host, reason);
  }
  return reasons;
}

std::string describe(const RailSearch& search) {
  const Isolation& seen = search.isolation;
  return fmt::format("# {}{} with probes of {}: the usual pair gets {} GB/s (spread {:.0f}%) and {} us\n",
                     search.rail.empty() ? "" : search.rail + ": ", counted(seen.rounds, "round"),
                     format_size(seen.bytes), format_figure(seen.usual_gbs), 100 * seen.noise,
                     format_figure(seen.usual_latency_us));
}

/// Each part's best share of `usual_gbs`, in the probes that no other part held back.
std::map<Part, std::optional<double>> best_shares(const Isolation& isolation, double usual_gbs) {
  std::map<Part, std::optional<double>> shares;
  std::set<Part> faulty;
  for (const Suspect& fault : isolation.faults) faulty.insert(fault.parts.begin(), fault.parts.end());
  for (const Reading& seen : isolation.observations) {
    const bool held_back =
        std::ranges::any_of(seen.path.parts, [&](Part part) { return faulty.contains(part); });
    const double share = std::round(1000 * seen.gbs / usual_gbs) / 1000;
    for (const Part part : seen.path.parts) {
      if (!held_back || faulty.contains(part)) shares[part] = std::max(shares[part].value_or(0), share);
    }
  }
  return shares;
}

}  // namespace

Matrix matrix_of(const std::vector<RailSearch>& searches) {
  std::vector<std::string> names;
  for (const RailSearch& search : searches) {
    for (const auto& nic : search.map.nics()) names.push_back(nic.name());
  }
  std::vector rows(names.size(), std::vector<std::optional<double>>(names.size()));
  for (int first = 0; const RailSearch& search : searches) {
    for (const Reading& seen : search.isolation.observations) {
      std::optional<double>& cell = rows[first + seen.path.from][first + seen.path.to];
      cell = std::max(cell.value_or(0), seen.gbs);
    }
    first += search.map.size();
  }

  return {names, fastest(searches).isolation.usual_gbs, rows};
}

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

IsolationSummary summary_of(const std::vector<std::string>& pool, const std::vector<RailSearch>& searches,
                            const std::vector<Finding>& findings) {
  const Isolation& best = fastest(searches).isolation;
  IsolationSummary summary{.findings = findings.size(),
                           .bytes = best.bytes,
                           .usual_gbs = best.usual_gbs,
                           .usual_latency_us = best.usual_latency_us,
                           .noise = best.noise};
  for (const RailSearch& search : searches) {
    summary.rounds += search.isolation.rounds;
    summary.unresolved += search.isolation.unresolved;
    if (!search.rail.empty()) summary.rails.push_back({search.rail, search.isolation.usual_gbs});
  }

  const std::map<std::string, std::string> reasons = reasons_to_drain(findings);
  std::vector<std::string> accused;
  for (const std::string& host : pool) {
    if (!reasons.contains(host)) {
      summary.healthy.push_back(host);
    } else if (const std::optional<std::string> node = slurm_node_name(host)) {
      accused.push_back(*node);
      summary.drain.push_back(fmt::format("scontrol update NodeName={} State=DRAIN Reason={}",
                                          shell_quote(*node),
                                          shell_quote("fabric-isolate: " + reasons.at(host))));
    }
  }
  std::ranges::sort(accused, natural_less);
  summary.exclude = fold_hostlist(accused);
  return summary;
}

std::string describe_summary(const IsolationSummary& summary, const std::vector<RailSearch>& searches,
                             std::size_t hosts) {
  std::string text;
  for (const RailSearch& search : searches) text += describe(search);
  text += fmt::format("{}: {} of {} healthy.\n",
                      summary.findings == 0 ? "Nothing found" : counted(summary.findings, "finding"),
                      summary.healthy.size(), counted(hosts, "host"));
  if (summary.drain.empty()) return text;
  return text +
         fmt::format(
             "\nTo run without the others:\n  --exclude={}\nTo drain them (this has not been run):\n  {}\n",
             shell_quote(summary.exclude), fmt::join(summary.drain, "\n  "));
}

Probed probed_by(const std::vector<RailSearch>& searches, const Allocation& allocation) {
  const double usual_gbs = fastest(searches).isolation.usual_gbs;
  Probed probed{usual_gbs};
  std::map<LinkId, std::optional<double>> links;
  for (const RailSearch& search : searches) {
    const ProbeMap& map = search.map;
    auto shares = best_shares(search.isolation, usual_gbs);
    for (const auto& [part, share] : shares) {
      if (map.is_link(part)) links[map.link(part)] = std::max(links[map.link(part)], share);
    }
    for (const NicId nic : ids<NicId>(map.nics())) {
      const ProbeMap::Nic& info = map.nics()[nic];
      probed.hosts.push_back(
          {info.host, info.adapter, shares[ProbeMap::sender(nic)], shares[ProbeMap::receiver(nic)]});
    }
  }

  if (std::ranges::any_of(searches, &ProbeMap::has_routes, &RailSearch::map))
    std::tie(probed.up, probed.down) =
        FabricView(allocation).by_cable([&](LinkId link) { return links[link]; });
  return probed;
}

}  // namespace fabricprobe
