#include "fabricprobe/diagnose/slow_flows.hpp"

#include <algorithm>
#include <map>

#include "coll/transport/transport.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

constexpr double slow_share = 0.75;
constexpr std::size_t most_retests = 4;

struct TimedFlow {
  coll::Rank from;
  coll::Rank to;
  std::size_t bytes = 0;
  double together_gbs = 0;
  double alone_gbs = 0;
};

/// The flows of one round that left their node and had a receiver to themselves.
std::vector<TimedFlow> flows_of(const TimedFlows& timed, int index, int per_node) {
  const coll::ChunkLayout layout(timed.schedule->shape(), timed.trial->operation);
  std::vector<TimedFlow> flows;
  coll::Round round;
  for (coll::Rank rank(0); rank < timed.point->ranks; ++rank) {
    timed.schedule->get(rank, index, round);
    if (round.receives.empty()) continue;
    TimedFlow flow{round.receives.front().from, rank};
    if (flow.from / per_node == rank / per_node ||
        std::ranges::count(round.receives, flow.from, &coll::Receive::from) != std::ssize(round.receives))
      continue;
    for (const coll::Receive& receive : round.receives) flow.bytes += layout.bytes(receive.target);
    flow.together_gbs =
        gbs(static_cast<double>(flow.bytes), (*timed.receive_seconds)[rank][index]).value_or(0);
    flows.push_back(flow);
  }
  return flows;
}

/// The links between switches that a flow takes. None if that is unknown.
std::vector<LinkId> links_of(const TimedFlow& flow, const Site& site,
                             const std::optional<Placement>& placement) {
  if (!placement || site.network()->routing().model() == RoutingModel::even_split) return {};
  const Fabric& fabric = site.network()->fabric();
  Route route;
  site.network()->routing().trace(placement->endpoint(fabric, flow.from),
                                  placement->endpoint(fabric, flow.to), route);
  std::vector<LinkId> links;
  for (const Hop& hop : route) {
    if (fabric.joins_switches(hop.link)) links.push_back(hop.link);
  }
  return links;
}

/// For each flow, the link between switches that it shares with most others of the round, if any.
std::map<coll::Rank, LinkId> shared_links(const std::vector<TimedFlow>& flows, const Site& site,
                                          const std::optional<Placement>& placement) {
  std::map<LinkId, std::vector<coll::Rank>> users;
  for (const TimedFlow& flow : flows) {
    for (const LinkId link : links_of(flow, site, placement)) users[link].push_back(flow.to);
  }
  std::map<coll::Rank, LinkId> busiest;
  for (const auto& [link, receivers] : users) {
    for (const coll::Rank rank : receivers) {
      if (receivers.size() > (busiest.contains(rank) ? users[busiest[rank]].size() : 1)) busiest[rank] = link;
    }
  }
  return busiest;
}

Record record_of(const char* kind, const std::vector<TimedFlow>& flows, const TimedFlows& timed, int index,
                 int per_node) {
  Record record{{"kind", kind},          {"link", nullptr},  {"round", index + 1},
                {"flows", flows.size()}, {"measured", true}, {"point", timed.point->label()}};
  for (const TimedFlow& flow : flows) {
    record["pairs"].push_back(
        Record::array({(*timed.hosts)[flow.from / per_node], (*timed.hosts)[flow.to / per_node]}));
    record["together_gbs"].push_back(flow.together_gbs);
    record["alone_gbs"].push_back(flow.alone_gbs);
  }
  return record;
}

}  // namespace

std::vector<Record> examine_slow_flows(const TimedFlows& timed, const Site& site,
                                       const Calibration& calibration, Cluster& cluster) {
  constexpr double latencies_per_flow = 30;
  const int per_node = site.per_node();
  const double usual_gbs = calibration.node_gbs / per_node;
  const double least_bytes = latencies_per_flow * calibration.latency_us * usual_gbs * 1e3;
  int worst_round = 0;
  std::vector<TimedFlow> slow;
  for (int index = 0; index < timed.schedule->shape().rounds; ++index) {
    std::vector<TimedFlow> flows = flows_of(timed, index, per_node);
    std::erase_if(flows, [&](const TimedFlow& f) {
      return static_cast<double>(f.bytes) < least_bytes || f.together_gbs >= slow_share * usual_gbs;
    });
    std::ranges::sort(flows, {}, &TimedFlow::together_gbs);
    if (!flows.empty() && (slow.empty() || flows[0].together_gbs < slow[0].together_gbs))
      std::tie(slow, worst_round) = std::pair(flows, index);
  }
  if (slow.empty()) return {};
  const std::optional<Placement> placement = site.place(*timed.hosts);

  // Flows that finish first have had their link to themselves for a while, so those on the worst flow's link
  // come next.
  std::map<coll::Rank, LinkId> links = shared_links(flows_of(timed, worst_round, per_node), site, placement);
  std::ranges::stable_partition(
      slow, [&, worst = links[slow[0].to]](const TimedFlow& flow) { return links[flow.to] == worst; });
  slow.resize(std::min(slow.size(), most_retests));
  std::map<LinkId, std::vector<TimedFlow>> colliding;
  std::vector<Record> records;
  for (TimedFlow& flow : slow) {
    const std::size_t bytes = std::min(flow.bytes, coll::Transport::max_message_bytes);
    const Probe probe{
        timed.trial->label, {{timed.trial->members[flow.from], timed.trial->members[flow.to]}}, bytes, 2};
    flow.alone_gbs = gbs(static_cast<double>(bytes), cluster.run(probe).front()).value_or(0);
    if (flow.alone_gbs < slow_share * usual_gbs) {
      Record& cables =
          records.emplace_back(record_of("slow-flow", {flow}, timed, worst_round, per_node))["cables"];
      for (const LinkId link : links_of(flow, site, placement)) {
        const Fabric& fabric = site.network()->fabric();
        cables.push_back(Record::array({fabric.name(link), fabric.name(reverse(link))}));
      }
    } else if (flow.together_gbs < slow_share * flow.alone_gbs) {
      colliding[links[flow.to]].push_back(flow);
    }
  }
  for (const auto& [link, flows] : colliding) {
    Record& record = records.emplace_back(record_of("collision", flows, timed, worst_round, per_node));
    if (link.valid())
      record.update(
          {{"link", site.network()->fabric().name(link)}, {"routing", site.network()->routing().label()}});
  }
  return records;
}

std::string describe_slow_flows(const Record& record) {
  std::vector<std::string> pairs;
  for (const Record& pair : record["pairs"])
    pairs.push_back(pair[0].get<std::string>() + ">" + pair[1].get<std::string>());
  const std::string rates =
      fmt::format("{} GB/s in round {} and {} alone", format_figure(record["together_gbs"][0]),
                  record["round"].dump(), format_figure(record["alone_gbs"][0]));
  if (is_kind(record, "slow-flow"))
    return fmt::format("#   {} gets {}: no collision, so run fabric-isolate\n", pairs[0], rates);
  return fmt::format("#   collision{}: {} ({})\n",
                     record["link"].is_null() ? "" : " on " + record["link"].get<std::string>(),
                     listed(pairs), rates);
}

}  // namespace fabricprobe
