#include "fabricprobe/isolate/passes.hpp"

#include "fabricprobe/isolate/findings.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

/// Peers cannot show that all are slow together, but a stated rate or another rail can.
std::optional<Finding> check_usual_rate(const Pass& pass, const Pass& best,
                                        std::optional<double> stated_gbs) {
  const double usual = pass.isolation.usual_gbs;
  const double expected = stated_gbs.value_or(best.isolation.usual_gbs);
  // Ports that were named with --device may be of different kinds.
  if (usual >= 0.8 * expected || (!stated_gbs && pass.port_gbs != best.port_gbs)) return std::nullopt;
  Finding finding{
      .cause = "slow-fabric",
      .evidence = fmt::format("the usual pair{} gets {} GB/s, where {} {}",
                              pass.rail.empty() ? "" : " on " + pass.rail, format_figure(usual),
                              stated_gbs ? "--host-rate says" : best.rail + " gets", format_figure(expected)),
      .advice = pass.rail.empty()
                    ? "Check that MPI uses the fabric and not the management network."
                    : "Check this rail's switches and its adapters' PCIe links, and that a rank "
                      "runs near each adapter.",
      .details = {{"measured_gbs", usual}, {"expected_gbs", expected}}};
  if (!pass.rail.empty()) finding.details["rail"] = pass.rail;
  return finding;
}

}  // namespace

std::vector<Pass> search_each_rail(const Site& site, Cluster& cluster, Hardware& hardware, bool matrix,
                                   std::uint64_t seed, const Notify& notify, const Notify& progress) {
  coll::Random random(seed);
  std::vector<Pass> passes;
  const auto search = [&](Pass pass) {
    const std::string prefix = pass.rail.empty() ? "" : pass.rail + ": ";
    if (!pass.terrain.has_routes() && (passes.empty() || passes.back().terrain.has_routes())) {
      notify(
          prefix +
          "with no single route for each pair, only hosts are judged; --topology and --routes add the links");
    }
    pass.isolation = search_for_faults(cluster, pass.terrain, matrix, random,
                                       [&](const std::string& status) { progress(prefix + status); });
    passes.push_back(std::move(pass));
  };

  for (const std::vector<Attachment>& rail : hardware.rails()) {
    const std::string name = fmt::format("{}:{}", rail.front().adapter, rail.front().port.port);
    if (rail.size() < 2) {
      if (site.pool().size() > 1)
        notify(fmt::format("only {} has {}, which is not tested", rail.front().host, name));
      continue;
    }
    hardware.switch_to(rail);
    search({name, rail.front().port.rate_gbs, Terrain(site, rail, random)});
  }
  if (passes.empty()) search({.terrain = Terrain(site, random)});
  return passes;
}

const Pass& fastest(const std::vector<Pass>& passes) {
  return *std::ranges::max_element(passes, {}, [](const Pass& pass) { return pass.isolation.usual_gbs; });
}

std::vector<Finding> findings_of(const std::vector<Pass>& passes, std::optional<double> stated_gbs) {
  std::vector<Finding> findings;
  for (const Pass& pass : passes) {
    std::ranges::move(findings_of(pass.isolation, pass.terrain), std::back_inserter(findings));
    if (auto slow = check_usual_rate(pass, fastest(passes), stated_gbs)) findings.push_back(std::move(*slow));
    if (pass.isolation.unresolved == 0) continue;
    findings.push_back(
        {.cause = "inconclusive",
         .evidence = fmt::format("the rounds ran out with {} not retested enough",
                                 counted(pass.isolation.unresolved, "suspect")),
         .advice =
             "Run again without the hosts that are named, and with --routes if the routes were assumed."});
  }
  return findings;
}

}  // namespace fabricprobe
