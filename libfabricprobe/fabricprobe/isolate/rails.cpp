#include "fabricprobe/isolate/rails.hpp"

#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/isolate/results.hpp"

namespace fabricprobe {
namespace {

/// Peers cannot show that all are slow together, but a stated rate or another rail can.
std::optional<Finding> check_usual_rate(const RailSearch& search, const RailSearch& best,
                                        std::optional<double> stated_gbs) {
  const double usual = search.isolation.usual_gbs;
  const double expected = stated_gbs.value_or(best.isolation.usual_gbs);
  // Ports that were named with --device may be of different kinds.
  if (usual >= 0.8 * expected || (!stated_gbs && search.port_gbs != best.port_gbs)) return std::nullopt;
  Finding finding{
      .cause = "slow-fabric",
      .evidence = fmt::format("the usual pair{} gets {} GB/s, where {} {}",
                              search.rail.empty() ? "" : " on " + search.rail, format_figure(usual),
                              stated_gbs ? "--host-rate says" : best.rail + " gets", format_figure(expected)),
      .measured_gbs = usual,
      .expected_gbs = expected};
  if (search.rail.empty()) return finding;
  finding.advice =
      "Check this rail's switches and its adapters' PCIe links, and that a rank runs near each adapter.";
  finding.details = {{"rail", search.rail}};
  return finding;
}

}  // namespace

std::vector<RailSearch> search_each_rail(const Allocation& allocation, Cluster& cluster, Hardware& hardware,
                                         bool matrix, std::uint64_t seed, const Notify& notify,
                                         const Notify& progress) {
  coll::Random random(seed);
  std::vector<RailSearch> searches;
  const auto run = [&](RailSearch search) {
    const std::string prefix = search.rail.empty() ? "" : search.rail + ": ";
    if (!search.map.has_routes() && (searches.empty() || searches.back().map.has_routes())) {
      notify(
          prefix +
          "with no single route for each pair, only hosts are judged; --topology and --routes add the links");
    }
    search.isolation = search_for_faults(cluster, search.map, matrix, random,
                                         [&](const std::string& status) { progress(prefix + status); });
    searches.push_back(std::move(search));
  };

  for (const std::vector<Attachment>& rail : hardware.rails()) {
    const std::string name = fmt::format("{}:{}", rail.front().adapter, rail.front().port.port);
    if (rail.size() < 2) {
      if (allocation.pool().size() > 1)
        notify(fmt::format("only {} has {}, which is not tested", rail.front().host, name));
      continue;
    }
    hardware.switch_to(rail);
    run({name, rail.front().port.rate_gbs, ProbeMap(allocation, rail, random)});
  }
  if (searches.empty()) run({.map = ProbeMap(allocation, random)});
  return searches;
}

const RailSearch& fastest(const std::vector<RailSearch>& searches) {
  return *std::ranges::max_element(searches, {},
                                   [](const RailSearch& search) { return search.isolation.usual_gbs; });
}

std::vector<Finding> findings_of(const std::vector<RailSearch>& searches, std::optional<double> stated_gbs) {
  std::vector<Finding> findings;
  for (const RailSearch& search : searches) {
    std::ranges::move(findings_of(search.isolation, search.map), std::back_inserter(findings));
    if (auto slow = check_usual_rate(search, fastest(searches), stated_gbs))
      findings.push_back(std::move(*slow));
    if (search.isolation.unresolved == 0) continue;
    findings.push_back({.cause = "inconclusive",
                        .evidence = fmt::format("the rounds ran out with {} not retested enough",
                                                counted(search.isolation.unresolved, "suspect"))});
  }
  return findings;
}

}  // namespace fabricprobe
