
#include <map>
#include <set>
#include <utility>

#include "fabricprobe/audit/checks.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/predict/placement.hpp"
#include "fabricprobe/topology/table_routing.hpp"

namespace fabricprobe {
namespace {

struct Breakage {
  std::string example;
  std::set<HostId> hosts;
  std::set<std::string> links;
  std::size_t pairs = 0;
};

/// Every route, from each leaf to each endpoint.
struct RouteCounts {
  std::vector<int> destinations;  ///< By link: how many endpoints are reached through it.
  std::map<std::pair<TableRouting::Outcome, NodeId>, Breakage> breakages;  ///< By where the route ends.
};

void note_breakage(RouteCounts& result, const Fabric& fabric, const TableRouting& routing,
                   TableRouting::Outcome outcome, EndpointId to, const Route& route) {
  // Where the walk round a loop was cut off is arbitrary, and an endpoint with no LID is missing everywhere.
  const bool local =
      outcome == TableRouting::Outcome::no_cable || outcome == TableRouting::Outcome::wrong_node;
  Breakage& breakage = result.breakages[{outcome, local ? fabric[route.back().link].to : NodeId()}];
  if (breakage.pairs == 0) breakage.example = routing.explain(outcome, to, route);
  breakage.pairs += fabric[fabric[route.front().link].to].endpoints.size();
  if (fabric[to].host.valid()) breakage.hosts.insert(fabric[to].host);
  if (outcome == TableRouting::Outcome::loop)
    breakage.links.insert({fabric.name(route.back().link), fabric.name(route.rbegin()[1].link)});
}

RouteCounts count_routes(const Fabric& fabric, const TableRouting& routing) {
  RouteCounts result{.destinations = std::vector<int>(fabric.links().size())};
  std::vector<EndpointId> counted_for(fabric.links().size());
  Route route;
  for (const EndpointId to : ids<EndpointId>(fabric.endpoints())) {
    for (const NodeId leaf : fabric.leaves()) {
      const std::vector<EndpointId>& sources = fabric[leaf].endpoints;
      const auto outcome = routing.follow(sources[0], to, route);
      if (outcome == TableRouting::Outcome::arrived) {
        for (const Hop& hop : route)
          result.destinations[hop.link] += std::exchange(counted_for[hop.link], to) != to ? 1 : 0;
      } else if (outcome != TableRouting::Outcome::no_table) {
        note_breakage(result, fabric, routing, outcome, to, route);
      }
    }
  }
  return result;
}

/// Half-filled leaves make even a perfect fat-tree routing somewhat uneven, so it takes a wide gap.
void check_balance(const Fabric& fabric, NodeId node, const std::vector<int>& destinations,
                   std::vector<Finding>& findings) {
  std::vector<LinkId> uplinks;
  std::ranges::copy_if(fabric[node].links, std::back_inserter(uplinks),
                       [&](LinkId link) { return fabric.is_uplink(link); });
  if (uplinks.size() < 2) return;
  const auto [least, most] =
      std::ranges::minmax(uplinks, {}, [&](LinkId link) { return destinations[link]; });
  double mean = 0;
  for (const LinkId link : uplinks) mean += destinations[link] / static_cast<double>(uplinks.size());
  const bool overloaded = destinations[most] >= std::max(1.5 * mean, mean + 2);
  const bool idle = destinations[least] == 0 && mean >= 2;
  if (!overloaded && !idle) return;

  Finding& finding =
      findings.emplace_back(cable_finding(fabric, overloaded ? most : least, "route-imbalance"));
  finding.evidence = fmt::format("{} sends {} through {} and {} through {}, where {:.1f} would be even",
                                 fabric[node].name, counted(destinations[most], "destination"),
                                 fabric.name(most), destinations[least], fabric.name(least), mean);

  finding.details = {{"most", destinations[most]}, {"least", destinations[least]}, {"mean", mean}};
}

}  // namespace

std::vector<Finding> audit_routes(const Network& network) {
  const auto* routing = dynamic_cast<const TableRouting*>(&network.routing());
  if (routing == nullptr) return {};
  const Fabric& fabric = network.fabric();
  const RouteCounts routes = count_routes(fabric, *routing);
  std::vector<Finding> findings;
  for (const auto& [where, breakage] : routes.breakages) {
    findings.push_back({.cause = "broken-route",
                        .hosts = host_names(fabric, {breakage.hosts.begin(), breakage.hosts.end()}),
                        .links = {breakage.links.begin(), breakage.links.end()},
                        .evidence = fmt::format("{} cannot be routed, such as: {}",
                                                counted(breakage.pairs, "pair"), breakage.example)});
  }
  for (const NodeId node : ids<NodeId>(fabric.nodes()))
    check_balance(fabric, node, routes.destinations, findings);
  return findings;
}

}  // namespace fabricprobe
