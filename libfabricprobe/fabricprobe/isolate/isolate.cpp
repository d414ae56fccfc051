#include "fabricprobe/isolate/isolate.hpp"

#include <map>

#include "fabricprobe/hosts/hostfile.hpp"
#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/isolate/findings.hpp"
#include "fabricprobe/isolate/probed.hpp"
#include "fabricprobe/sweep/recorder.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

/// Peers cannot show that all are slow together, but a stated rate can.
void check_stated_rate(const IsolateRequest& request, const Isolation& isolation,
                       std::vector<Finding>& findings) {
  const std::optional<double> stated = request.network.rates.host_gbs;
  if (!stated || isolation.usual_gbs >= 0.8 * *stated) return;
  findings.push_back({.cause = "slow-fabric",
                      .evidence = fmt::format("the usual pair gets {} GB/s, where --host-rate says {}",
                                              format_figure(isolation.usual_gbs), format_figure(*stated)),
                      .advice = "Check that MPI uses the fabric and not the management network.",
                      .details = {{"measured_gbs", isolation.usual_gbs}, {"expected_gbs", *stated}}});
}

/// Each pair's best rate.
Record matrix_record(const Isolation& isolation, const Terrain& terrain) {
  std::vector<std::string> names;
  for (const auto& station : terrain.stations()) names.push_back(station.name());
  std::vector rows(names.size(), std::vector<std::optional<double>>(names.size()));
  for (const Observation& seen : isolation.observations) {
    std::optional<double>& cell = rows[seen.path.from][seen.path.to];
    cell = std::max(cell.value_or(0), seen.gbs);
  }
  return {{"kind", "matrix"}, {"hosts", names}, {"usual_gbs", isolation.usual_gbs}, {"gbs", rows}};
}

std::string describe_matrix(const Record& matrix) {
  std::string text = "# Percent of the usual rate; rows send and columns receive.\n";
  for (std::size_t row = 0; row < matrix["hosts"].size(); ++row) {
    for (const Record& cell : matrix["gbs"][row]) {
      text += cell.is_null()
                  ? "   -"
                  : fmt::format("{:4.0f}", 100 * cell.get<double>() / matrix["usual_gbs"].get<double>());
    }
    text += fmt::format("  {}\n", matrix["hosts"][row].get<std::string>());
  }
  return text;
}

/// Returns the healthy hosts.
std::vector<std::string> summarise(const Site& site, const Isolation& isolation,
                                   const std::vector<Finding>& findings, Recorder& recorder) {
  std::map<std::string, std::string> reasons;
  for (const Finding& finding : findings) {
    const std::string reason = finding.details.contains("expected_gbs")
                                   ? fmt::format("{:.0f}% of the usual bandwidth",
                                                 100 * finding.details["measured_gbs"].get<double>() /
                                                     finding.details["expected_gbs"].get<double>())
                                   : "high latency";
    for (const std::string& host : finding.hosts) reasons.emplace(host, reason);
  }
  std::vector<std::string> healthy;
  std::vector<std::string> accused;
  std::vector<std::string> commands;
  for (const std::string& host : site.pool()) {
    if (!reasons.contains(host)) {
      healthy.push_back(host);
      continue;
    }
    const std::optional<std::string> node = slurm_node_name(host);
    if (!node) continue;
    accused.push_back(*node);
    commands.push_back(fmt::format("scontrol update NodeName={} State=DRAIN Reason={}",
                                   shell_quote(accused.back()),
                                   shell_quote("fabric-isolate: " + reasons[host])));
  }
  std::ranges::sort(accused, natural_less);

  std::string text = fmt::format(
      "# {} with probes of {}: the usual pair gets {} GB/s (spread {:.0f}%) and {} us\n{}: {} of {} "
      "healthy.\n",
      counted(isolation.rounds, "round"), format_size(isolation.bytes), format_figure(isolation.usual_gbs),
      100 * isolation.noise, format_figure(isolation.usual_latency_us),
      findings.empty() ? "Nothing found" : counted(findings.size(), "finding"), healthy.size(),
      counted(site.pool().size(), "host"));
  if (!accused.empty()) {
    text += fmt::format(
        "\nTo run without the others:\n  --exclude={}\nTo drain them (this has not been run):\n  {}\n",
        shell_quote(fold_hostlist(accused)), fmt::join(commands, "\n  "));
  }
  recorder.add({{"kind", "summary"},
                {"findings", findings.size()},
                {"rounds", isolation.rounds},
                {"bytes", isolation.bytes},
                {"usual_gbs", isolation.usual_gbs},
                {"usual_latency_us", isolation.usual_latency_us},
                {"noise", isolation.noise},
                {"unresolved", isolation.unresolved},
                {"healthy", healthy},
                {"exclude", fold_hostlist(accused)},
                {"drain", commands}},
               text);
  return healthy;
}

}  // namespace

ExitStatus run_isolation(const IsolateRequest& request, Cluster& cluster, Console& console) {
  const Site site(request, &cluster, console.notifier());
  coll::Random random(request.seed);
  const Terrain terrain(site, random);
  Recorder recorder(
      console, request, site,
      {{"tool", "fabric-isolate"}, {"hosts", fold_hostlist(site.pool())}, {"seed", request.seed}},
      /*measured=*/true);
  if (!terrain.has_routes())
    console.notify(
        "with no single route for each pair, only hosts are judged; --topology and --routes add the links");

  const Isolation isolation = search_for_faults(cluster, terrain, request.matrix, random,
                                                [&](const std::string& status) { console.progress(status); });
  recorder.keep(probed_record(isolation, terrain, site));
  if (request.matrix) {
    const Record matrix = matrix_record(isolation, terrain);
    recorder.add(matrix, describe_matrix(matrix));
  }
  std::vector<Finding> findings = findings_of(isolation, terrain);
  check_stated_rate(request, isolation, findings);
  if (isolation.unresolved > 0) {
    findings.push_back(
        {.cause = "inconclusive",
         .evidence = fmt::format("the rounds ran out with {} not retested enough",
                                 counted(isolation.unresolved, "suspect")),
         .advice =
             "Run again without the hosts that are named, and with --routes if the routes were assumed."});
  }
  for (const Finding& finding : findings)
    recorder.add(to_record(finding), describe_finding(to_record(finding)));

  const std::string hostfile =
      write_hostfile(summarise(site, isolation, findings, recorder), 1, HostfileFormat::plain);
  if (!request.healthy.empty()) write_file(request.healthy, hostfile);
  if (!request.out.empty()) write_file(std::filesystem::path(request.out) / "healthy.hosts", hostfile);
  recorder.finish();
  return findings.empty() ? ExitStatus::fine : ExitStatus::fault;
}

}  // namespace fabricprobe
