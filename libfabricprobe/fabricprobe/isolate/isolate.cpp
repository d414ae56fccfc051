#include "fabricprobe/isolate/isolate.hpp"

#include "coll/names.hpp"
#include "fabricprobe/hardware/checkup.hpp"
#include "fabricprobe/hosts/hostfile.hpp"
#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/isolate/probed.hpp"
#include "fabricprobe/isolate/summary.hpp"

namespace fabricprobe {

ExitStatus run_isolation(const IsolateRequest& request, Cluster& cluster, Console& console) {
  const Site site(request, &cluster, console.notifier());
  Hardware hardware(request.hardware, /*nccl=*/false, site, cluster);
  if (site.pool().size() < 2)
    throw InputError("there is only one host, {}, and it takes two to test a link", site.pool().front());
  if (site.network() != nullptr) static_cast<void>(site.network()->fabric().resolve(site.pool()));
  hardware.check_room(2.0 * largest_probe_bytes, "the largest probe");
  Recorder recorder(console, request, site,
                    {{"tool", "fabric-isolate"},
                     {"hosts", fold_hostlist(site.pool())},
                     {"seed", request.seed},
                     {"transport", coll::name(request.hardware.transport)},
                     {"memory", coll::name(request.hardware.memory)}},
                    /*measured=*/true);
  const Checkup checkup(hardware, recorder);

  const std::vector<Pass> passes =
      search_each_rail(site, cluster, hardware, request.matrix, request.seed, console.notifier(),
                       [&](const std::string& status) { console.progress(status); });
  recorder.keep(probed_record(passes, site));
  if (request.matrix) {
    const Shown matrix = matrix_of(passes);
    recorder.add(matrix.record, matrix.text);
  }
  std::vector<Finding> findings = findings_of(passes, request.network.rates.host_gbs);
  std::ranges::copy(checkup.faults(), std::back_inserter(findings));
  checkup.add_errors(findings);
  for (const Finding& finding : findings)
    recorder.add(to_record(finding), describe_finding(to_record(finding)));

  const Shown summary = summary_of(site.pool(), passes, findings);
  recorder.add(summary.record, summary.text);
  const std::string hostfile = write_hostfile(summary.record["healthy"], 1, HostfileFormat::plain);
  if (!request.healthy.empty()) write_file(request.healthy, hostfile);
  if (!request.out.empty()) write_file(std::filesystem::path(request.out) / "healthy.hosts", hostfile);
  recorder.finish();
  return findings.empty() ? ExitStatus::fine : ExitStatus::fault;
}

}  // namespace fabricprobe
