#include "fabricprobe/isolate/results.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

std::string activity_of(Part part, const ProbeMap& map) {
  if (map.is_link(part)) return map.network()->fabric().name(map.link(part)) + " carries";
  const NicId nic = ProbeMap::nic(part);
  return map.nics()[nic].name() + (part == ProbeMap::sender(nic) ? " sends" : " receives");
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

void name_culprits(Finding& finding, const std::vector<SlowPart>& suspects, const ProbeMap& map) {
  std::set<bool> sides;
  Record peers;
  for (const SlowPart& suspect : suspects) {
    for (const Part part : suspect.parts) {
      if (map.is_link(part)) {
        const Fabric& fabric = map.network()->fabric();
        add_once(finding.links, fabric.name(map.link(part)));
        peers.set(fabric.name(map.link(part)), fabric.name(reverse(map.link(part))));
        finding.details.update({{"peers", peers}, {"routing", map.network()->routing().label()}});
        continue;
      }
      const ProbeMap::Nic& nic = map.nics()[ProbeMap::nic(part)];
      add_once(finding.hosts, nic.host);
      sides.insert(part == ProbeMap::sender(ProbeMap::nic(part)));
      if (!nic.adapter.empty()) finding.adapter = nic.adapter;
    }
  }
  if (!sides.empty())
    finding.details.set("side", std::string(sides.size() > 1 ? "both" : *sides.begin() ? "send" : "receive"));
}

Finding describe(const std::vector<SlowPart>& suspects, const ProbeMap& map) {
  const SlowPart& worst = *std::ranges::min_element(suspects, {}, &SlowPart::share);
  const bool ambiguous = worst.parts.size() > 1;
  const bool only_links = std::ranges::all_of(suspects, [&](const SlowPart& suspect) {
    return std::ranges::all_of(suspect.parts, [&](Part part) { return map.is_link(part); });
  });
  Finding finding{.cause = only_links ? Cause("slow-link") : Cause("slow-host"),
                  .metric = "bandwidth",
                  .measured_gbs = worst.share * worst.expected_gbs,
                  .expected_gbs = worst.expected_gbs,
                  .details = {{"ambiguous", ambiguous}}};
  name_culprits(finding, suspects, map);
  std::size_t slow_paths = 0;
  for (const SlowPart& suspect : suspects) {
    std::vector<std::string> candidates;
    for (const Part part : suspect.parts) candidates.push_back(activity_of(part, map));
    finding.evidence +=
        fmt::format("{}{} {} GB/s ({:.0f}%)", slow_paths > 0 ? " and " : "", fmt::join(candidates, " or "),
                    format_figure(suspect.share * suspect.expected_gbs), 100 * suspect.share);
    slow_paths += suspect.bad_paths.size();
  }
  finding.evidence += fmt::format(" where {} is expected, in {} including retests alone",
                                  format_figure(worst.expected_gbs), counted(slow_paths, "probe"));

  if (ambiguous)
    finding.advice =
        "The probes cannot tell these apart: check each, or run again with more hosts on their leaves.";
  if (!map.has_routes())
    finding.advice += " With no routes, a switch link that serves only this host would look the same.";
  if (!finding.links.empty() && map.routes() == Origin::assumed)
    finding.advice += map.network()->fabric().port(LinkId(0)).assumed()
                          ? " The ports and routes are assumed: a dump from ibnetdiscover has the real ones."
                          : " The routes are assumed: --routes confirms the port.";
  return finding;
}

}  // namespace

std::vector<Finding> findings_of(const Isolation& isolation, const ProbeMap& map) {
  std::map<std::set<Part>, std::vector<SlowPart>> by_hardware;
  for (const SlowPart& fault : isolation.faults) {
    std::set<Part> hardware;
    for (const Part part : fault.parts) hardware.insert(std::min(part, ProbeMap::opposite(part)));
    std::vector<SlowPart>& directions = by_hardware[hardware];
    directions.insert(std::ranges::upper_bound(directions, fault.parts, {}, &SlowPart::parts), fault);
  }
  std::vector<Finding> findings;
  for (const auto& [hardware, suspects] : by_hardware) findings.push_back(describe(suspects, map));

  for (const auto& [nic, latency_us] : isolation.high_latencies) {
    const ProbeMap::Nic& info = map.nics()[nic];
    findings.push_back(
        {.cause = "slow-host",
         .hosts = {info.host},
         .evidence =
             fmt::format("{} has a latency of {} us with its best partner, where {} is expected", info.name(),
                         format_figure(latency_us), format_figure(isolation.usual_latency_us)),
         .advice = "Look for other load on it, and check its power settings and its rank's binding.",
         .adapter = info.adapter,
         .metric = "latency",
         .details = {{"measured_us", latency_us}, {"expected_us", isolation.usual_latency_us}}});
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
