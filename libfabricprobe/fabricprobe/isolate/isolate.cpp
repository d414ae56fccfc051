#include "fabricprobe/isolate/isolate.hpp"

#include "coll/names.hpp"
#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/isolate/infer.hpp"
#include "fabricprobe/isolate/results.hpp"
#include "fabricprobe/job/host_checks.hpp"

namespace fabricprobe {
namespace {

/// Each rail is held against its rated speed, and against whatever has shown that it can be faster.
void check_rates(const IsolateRequest& request, const Allocation& allocation, const Hardware& hardware,
                 FabricCheck& check) {
  constexpr double clearly = 1.5;
  constexpr double rails_differ = 1.25;
  for (const RailSearch& search : check.searches) {
    const Isolation& seen = search.isolation;
    if (!seen.streams) continue;
    const std::size_t before = check.findings.size();
    check_rate(seen.usual_gbs, expected_rate(request, allocation, hardware, search.rail), search.name,
               request, check);
    if (check.findings.size() > before) continue;

    // Ports that were named with --device may be of different kinds.
    const RailSearch& best = *check.fastest();
    const bool alike = !search.rail.empty() && search.rail[0].port.rate_gbs == best.rail[0].port.rate_gbs;
    const std::string rival =
        alike && best.isolation.usual_gbs > rails_differ * seen.usual_gbs ? best.name : "";
    if (rival.empty() && seen.best_gbs < clearly * seen.usual_gbs) continue;
    const double better = rival.empty() ? seen.best_gbs : best.isolation.usual_gbs;
    check.findings.push_back(
        slow_fabric(seen.usual_gbs,
                    {better, Origin::measured, rival.empty() ? "the best pair's" : std::string_view(rival)},
                    search.name));
  }
}

}  // namespace

ExitStatus run_isolation(const IsolateRequest& request, Cluster& cluster, Console& console) {
  Allocation allocation(request, &cluster, console.notifier());
  if (allocation.live_hosts().empty())
    throw FaultError("no rank answers on {}", brief_hostlist(allocation.pool()));
  const std::optional<Inference> inference = time_topology(request, allocation, cluster, console);
  Hardware hardware(request.hardware, /*nccl=*/false, allocation, cluster);
  if (allocation.pool().size() < 2)
    throw InputError("there is only one host, {}, and it takes two to test a link",
                     allocation.pool().front());
  if (allocation.network() != nullptr)
    static_cast<void>(allocation.network()->fabric().resolve(allocation.live_hosts()));
  hardware.check_room(2.0 * largest_probe_bytes, "the largest probe");
  Recorder recorder(console, request, allocation,
                    {{"tool", "fabric-isolate"},
                     {"hosts", fold_hostlist(allocation.pool())},
                     {"seed", request.seed},
                     {"transport", hardware.data_path().transport},
                     {"memory", coll::name(request.hardware.memory)}},
                    /*measured=*/true);
  recorder.keep_cabling(allocation);
  const Checked inferred = inference ? report_inference(*inference, request, allocation, console) : Checked();
  const HostChecks checks(hardware, recorder);

  // Eight turns last two seconds, and so do eight crossings: both see a fault that comes every other second.
  FabricCheck check =
      check_fabric(allocation, cluster, hardware, {.turns = 8, .crossings = 7, .matrix = request.matrix},
                   request.seed, [&](const std::string& status) { console.progress(status); });
  check_rates(request, allocation, hardware, check);
  check.add(inferred);
  if (check.fastest() != nullptr && check.fastest()->isolation.streams) {
    recorder.keep(probed_by(check, allocation));
    if (request.matrix) {
      const Matrix matrix = matrix_of(check);
      recorder.add(matrix, describe_matrix(matrix));
    }
  }
  std::ranges::copy(checks.faults(), std::back_inserter(check.findings));
  checks.add_errors(check.findings);
  for (const Finding& finding : check.findings) recorder.add(finding, describe_finding(finding) + "\n");

  const IsolationSummary summary = summary_of(allocation.pool(), check);
  const std::string hostfile = write_hostfile(summary.healthy, 1, HostfileFormat::plain);
  if (!request.healthy.empty()) write_file(request.healthy, hostfile);
  if (!request.out.empty()) write_file(std::filesystem::path(request.out) / "healthy.hosts", hostfile);
  return recorder.finish({.unchecked = check.unchecked, .isolation = summary},
                         describe_summary(summary, check, allocation.pool()));
}

}  // namespace fabricprobe
