#include "fabricprobe/isolate/findings.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

std::string activity_of(Part part, const Terrain& terrain) {
  if (terrain.is_link(part)) return terrain.network()->fabric().name(terrain.link(part)) + " carries";
  const Station station = Terrain::station(part);
  return terrain.stations()[station].name() + (part == Terrain::sender(station) ? " sends" : " receives");
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

void name_culprits(Finding& finding, const std::vector<Suspect>& suspects, const Terrain& terrain) {
  std::set<bool> sides;
  for (const Suspect& suspect : suspects) {
    for (const Part part : suspect.parts) {
      if (terrain.is_link(part)) {
        const Fabric& fabric = terrain.network()->fabric();
        add_once(finding.links, fabric.name(terrain.link(part)));
        finding.details["peers"][fabric.name(terrain.link(part))] = fabric.name(reverse(terrain.link(part)));
        finding.details["routing"] = terrain.network()->routing().label();
        continue;
      }
      const Terrain::StationInfo& station = terrain.stations()[Terrain::station(part)];
      add_once(finding.hosts, station.host);
      sides.insert(part == Terrain::sender(Terrain::station(part)));
      if (!station.adapter.empty()) finding.details["adapter"] = station.adapter;
    }
  }
  if (!sides.empty())
    finding.details["side"] = sides.size() > 1 ? "both" : *sides.begin() ? "send" : "receive";
}

Finding describe(const std::vector<Suspect>& suspects, const Terrain& terrain) {
  const Suspect& worst = *std::ranges::min_element(suspects, {}, &Suspect::share);
  const bool ambiguous = worst.parts.size() > 1;
  Finding finding{.details = {{"metric", "bandwidth"},
                              {"measured_gbs", worst.share * worst.expected_gbs},
                              {"expected_gbs", worst.expected_gbs},
                              {"ambiguous", ambiguous}}};
  name_culprits(finding, suspects, terrain);
  int slow_paths = 0;
  for (const Suspect& suspect : suspects) {
    std::vector<std::string> candidates;
    for (const Part part : suspect.parts) candidates.push_back(activity_of(part, terrain));
    finding.evidence +=
        fmt::format("{}{} {} GB/s ({:.0f}%)", slow_paths > 0 ? " and " : "", fmt::join(candidates, " or "),
                    format_figure(suspect.share * suspect.expected_gbs), 100 * suspect.share);
    slow_paths += suspect.slow_paths;
  }
  finding.evidence += fmt::format(" where {} is expected, in {} including retests alone",
                                  format_figure(worst.expected_gbs), counted(slow_paths, "probe"));

  finding.cause = finding.hosts.empty() ? "slow-link" : "slow-host";
  finding.advice = finding.hosts.empty()
                       ? "Reseat or replace the cable, and read its ports' error counters."
                       : "Drain it, then check its cable, its port's rate and its adapter's PCIe link.";
  if (ambiguous)
    finding.advice =
        "The probes cannot tell these apart: check each, or run again with more hosts on their leaves.";
  if (!terrain.has_routes())
    finding.advice += " With no routes, a switch link that serves only this host would look the same.";
  if (!finding.links.empty() && terrain.network()->routing().model() != RoutingModel::tables)
    finding.advice += " The routes are assumed: --routes confirms the port.";
  return finding;
}

}  // namespace

std::vector<Finding> findings_of(const Isolation& isolation, const Terrain& terrain) {
  std::map<std::set<Part>, std::vector<Suspect>> by_hardware;
  for (const Suspect& fault : isolation.faults) {
    std::set<Part> hardware;
    for (const Part part : fault.parts) hardware.insert(std::min(part, Terrain::opposite(part)));
    std::vector<Suspect>& directions = by_hardware[hardware];
    directions.insert(std::ranges::upper_bound(directions, fault.parts, {}, &Suspect::parts), fault);
  }
  std::vector<Finding> findings;
  for (const auto& [hardware, suspects] : by_hardware) findings.push_back(describe(suspects, terrain));

  for (const auto& [station, latency_us] : isolation.laggards) {
    const Terrain::StationInfo& info = terrain.stations()[station];
    findings.push_back(
        {.cause = "slow-host",
         .hosts = {info.host},
         .evidence =
             fmt::format("{} has a latency of {} us with its best partner, where {} is expected", info.name(),
                         format_figure(latency_us), format_figure(isolation.usual_latency_us)),
         .advice = "Look for other load on it, and check its power settings and its rank's binding.",
         .details = {{"metric", "latency"},
                     {"measured_us", latency_us},
                     {"expected_us", isolation.usual_latency_us}}});
    if (!info.adapter.empty()) findings.back().details["adapter"] = info.adapter;
  }
  return findings;
}

std::optional<std::string> slurm_node_name(const std::string& host) {
  const std::string key = host_key(host);
  // --exclude reads a name with a slash as a file of names.
  if (key.empty() || key == "all" || printable(key).find_first_of(" ,[]/") != std::string::npos)
    return std::nullopt;
  return host.substr(0, key.size());
}

}  // namespace fabricprobe
