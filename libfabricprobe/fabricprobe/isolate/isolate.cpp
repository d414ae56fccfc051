#include "fabricprobe/isolate/isolate.hpp"

#include "coll/names.hpp"
#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/isolate/results.hpp"
#include "fabricprobe/job/host_checks.hpp"

namespace fabricprobe {

ExitStatus run_isolation(const IsolateRequest& request, Cluster& cluster, Console& console) {
  const Allocation allocation(request, &cluster, console.notifier());
  Hardware hardware(request.hardware, /*nccl=*/false, allocation, cluster);
  if (allocation.pool().size() < 2)
    throw InputError("there is only one host, {}, and it takes two to test a link",
                     allocation.pool().front());
  if (allocation.network() != nullptr)
    static_cast<void>(allocation.network()->fabric().resolve(allocation.pool()));
  hardware.check_room(2.0 * largest_probe_bytes, "the largest probe");
  Recorder recorder(console, request, allocation,
                    {{"tool", "fabric-isolate"},
                     {"hosts", fold_hostlist(allocation.pool())},
                     {"seed", request.seed},
                     {"transport", coll::name(request.hardware.transport)},
                     {"memory", coll::name(request.hardware.memory)}},
                    /*measured=*/true);
  const HostChecks checks(hardware, recorder);

  const std::vector<RailSearch> searches =
      search_each_rail(allocation, cluster, hardware, request.matrix, request.seed, console.notifier(),
                       [&](const std::string& status) { console.progress(status); });
  recorder.keep(probed_by(searches, allocation));
  if (request.matrix) {
    const Matrix matrix = matrix_of(searches);
    recorder.add(matrix, describe_matrix(matrix));
  }
  std::vector<Finding> findings = findings_of(searches, request.network.rates.host_gbs);
  std::ranges::copy(checks.faults(), std::back_inserter(findings));
  checks.add_errors(findings);
  for (const Finding& finding : findings) recorder.add(finding, describe_finding(finding) + "\n");

  const IsolationSummary summary = summary_of(allocation.pool(), searches, findings);
  recorder.add(summary, describe_summary(summary, searches, allocation.pool().size()));
  const std::string hostfile = write_hostfile(summary.healthy, 1, HostfileFormat::plain);
  if (!request.healthy.empty()) write_file(request.healthy, hostfile);
  if (!request.out.empty()) write_file(std::filesystem::path(request.out) / "healthy.hosts", hostfile);
  return recorder.finish();
}

}  // namespace fabricprobe
