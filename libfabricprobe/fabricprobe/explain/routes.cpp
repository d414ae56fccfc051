#include <algorithm>
#include <set>

#include "coll/algorithms/double_tree.hpp"
#include "fabricprobe/explain/explainers.hpp"
#include "fabricprobe/explain/layout.hpp"
#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/nccl/collective.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe::explain {
namespace {

using Crowds = std::vector<Layout::Crowd>;

constexpr std::array<const char*, 2> shapes{"ring", "tree"};

/// For a log without them: the rings or trees that NCCL builds over hosts in this order, one for each
/// adapter.
void assume_flows(bool trees, int adapters, const std::string& version, nccl::Wiring& wiring) {
  const auto hosts = static_cast<int>(wiring.hosts.size());
  const bool older = !version.empty() && natural_less(version, "2.8");
  for (int adapter = 0; adapter < adapters; ++adapter) {
    for (int host = 0; host < hosts; ++host) {
      if (!trees) wiring.flows.push_back({false, adapter, host, (host + 1) % hosts});
      for (int tree = 0; trees && tree < 2; ++tree) {
        const int parent =
            coll::tree_parent(tree, host, hosts, older ? coll::TreeRule::older : coll::TreeRule::current);
        if (parent < 0) continue;
        wiring.flows.push_back({true, adapter + (tree * adapters), host, parent, adapter, adapter});
        wiring.flows.push_back({true, adapter + (tree * adapters), parent, host, adapter, adapter});
      }
    }
  }
}

double worst(const Crowds& crowds) {
  return crowds.empty() ? 1 : crowds[0].slowdown;
}

Observation describe_crowds(const Job& job, const Network& network, const Layout& layout,
                            const Crowds& crowds, const char* shape, bool logged) {
  constexpr std::size_t most_named = 3;
  const Fabric& fabric = network.fabric();
  Observation made{.topic = fmt::format("{}-routes", shape),
                   .level = crowds.empty() ? Level::note : Level::warning,
                   .figures = {{"flows", layout.flows()},
                               {"collisions", crowds.size()},
                               {"slowdown", worst(crowds)},
                               {"logged", logged}}};
  made.observed =
      logged ? fmt::format("The log's {}s have {} between hosts.", shape, counted(layout.flows(), "flow"))
             : fmt::format("The log gives the order of the hosts, but not all of its {}s.", shape);
  std::vector<std::string> named;
  for (const Layout::Crowd& crowd : crowds) {
    std::set<std::pair<std::string, std::string>> pairs;
    for (const nccl::Flow* flow : crowd.flows) pairs.emplace(job.hosts[flow->from], job.hosts[flow->to]);
    std::vector<std::string> arrows;
    Record listed_pairs = Record::array();
    for (const auto& [from, to] : pairs) {
      arrows.push_back(from + ">" + to);
      listed_pairs.push_back(Record::array({from, to}));
    }
    made.links.push_back(fabric.name(crowd.link));
    made.records.push_back({{"kind", "collision"},
                            {"link", made.links.back()},
                            {"round", 1},
                            {"flows", crowd.flows.size()},
                            {"pairs", listed_pairs},
                            {"algo", shape},
                            {"peer", fabric.name(reverse(crowd.link))},
                            {"slowdown", crowd.slowdown},
                            {"routing", network.routing().label()}});
    const bool slow = network.capacity(crowd.link) < 0.99e9 * network.link_gbs();
    if (named.size() < most_named) {
      named.push_back(fmt::format("{}{} carries {} ({:.2f}x)", made.links.back(),
                                  slow ? ", a slow cable," : "", listed(arrows, 4), crowd.slowdown));
    }
  }
  made.inferred = logged ? "" : fmt::format("The {}s are assumed to be as NCCL builds them. ", shape);
  if (crowds.empty()) {
    made.inferred += "No link between switches is busier than the adapters.";
    made.next = "The order of the hosts is not what limits them.";
  } else {
    made.inferred +=
        fmt::format("They collide on {}, and the worst takes {:.2f}x as long as the busiest adapter: {}.",
                    counted(crowds.size(), "link"), worst(crowds), fmt::join(named, "; "));
    made.next = "See the host order below; --json lists every link.";
  }

  return made;
}

/// Slow as the collisions allow is placement, and slower is something else.
void weigh_against_peak(const Job& job, double allowed, Observation& made) {
  if (job.series.empty() || !job.series[0].levels_off()) return;
  const double measured = job.series[0].peak().node_gbs;
  if (measured <= 0) return;
  const char* verdict = "so the collisions account for it";
  if (measured > 1.05 * allowed)
    verdict = "so no ring ran at that size, or the routes or rates are not these";
  if (measured < 0.7 * allowed) verdict = "so something else is slower still";
  made.inferred += fmt::format(" That allows a node {} GB/s; it sent {}, {}.", format_figure(allowed),
                               format_figure(measured), verdict);
  made.figures["allowed_gbs"] = allowed;
}

Observation propose_order(const Job& job, const Network& network, const std::vector<Layout>& layouts,
                          const std::vector<HostId>& hosts) {
  const std::vector<HostId> order = improve_order(network, layouts, hosts);
  Observation made{.topic = "host-order",
                   .observed = fmt::format("The ranks run on {}, in that order.", listed(job.hosts, 8))};
  std::vector<std::string> changes;
  double gain = 0;
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const double before = worst(layouts[i].crowds(hosts));
    const double after = worst(layouts[i].crowds(order));
    gain += before - after;
    changes.push_back(fmt::format("the {}s' from {:.2f}x to {:.2f}x", shapes.at(i), before, after));
    made.figures[fmt::format("{}_slowdown", shapes.at(i))] = after;
  }
  if (gain < 0.02) {
    made.inferred = "A search found no better order of these hosts.";
    made.next =
        "Choose other hosts with fabricprobe order --collective allreduce --nodes N, or turn on adaptive "
        "routing.";
    return made;
  }
  for (const HostId host : order)
    made.hosts.push_back(job.hosts[std::ranges::find(hosts, host) - hosts.begin()]);
  made.level = Level::warning;
  made.inferred = fmt::format("Another order is predicted to change the worst slowdown: {}.",
                              fmt::join(changes, ", and "));
  made.next =
      "Write it to a hostfile, and launch as that command says: launchers sort hosts unless told not to.";
  made.command = fmt::format("fabricprobe order --order given --hosts {} --ppn {} --format slurm > hosts",
                             shell_quote(fold_hostlist(made.hosts)), job.per_node());
  made.records.push_back(
      {{"kind", "placement"}, {"order", "best"}, {"nodes", order.size()}, {"hosts", made.hosts}});
  return made;
}

}  // namespace

void explain_routes(const Job& job, const Network& network, Observations& found) {
  if (job.hosts.size() < 2 || job.number("groups") > 1 || job.joined_by_nvlink()) return;
  const std::vector<HostId> hosts = network.fabric().resolve(job.hosts);
  if (std::set(hosts.begin(), hosts.end()).size() < hosts.size())
    throw InputError("two hosts of {} are one in the topology", job.name);
  const std::string collective = job.setting("collective");
  // sendrecv sends to the next rank, as a ring does.
  if (nccl::is_point_to_point(collective) && collective != "sendrecv") {
    found.push_back(
        {.topic = "routes",
         .observed = fmt::format("The test is {}, which uses neither rings nor trees.", collective),
         .next = "With the same --topology and --routes, this lays an alltoall on the routes:",
         .command = fmt::format("fabricprobe collisions --hosts {} --ppn {}",
                                shell_quote(fold_hostlist(job.hosts)), job.per_node())});
    return;
  }

  nccl::Wiring wiring = job.wiring.value_or(nccl::Wiring());
  if (wiring.hosts.size() > hosts.size())
    throw InputError("the wiring of {} has more hosts than its run", job.name);
  wiring.hosts.resize(hosts.size());
  const int adapters =
      std::min(job.per_node(), static_cast<int>(network.fabric()[hosts[0]].endpoints.size()));
  std::vector<Layout> layouts;
  bool collide = false;
  for (const bool trees : {false, true}) {
    // Only allreduce has trees.
    if (trees && collective != "allreduce" && collective != "unknown") continue;
    std::set<int> senders;
    for (const nccl::Flow& flow : wiring.flows) {
      if (flow.tree == trees) senders.insert(flow.from);
    }
    const bool logged = senders.size() == hosts.size() && *senders.rbegin() < std::ssize(hosts);
    if (!logged) {
      std::erase_if(wiring.flows, [&](const nccl::Flow& flow) { return flow.tree == trees; });
      assume_flows(trees, adapters, job.setting("nccl_version"), wiring);
    }
    const Layout& layout = layouts.emplace_back(network, wiring, hosts, trees);
    const Crowds crowds = layout.crowds(hosts);
    collide = collide || !crowds.empty();
    found.push_back(describe_crowds(job, network, layout, crowds, shapes.at(trees ? 1 : 0), logged));
    if (!trees && !crowds.empty())
      weigh_against_peak(job, layout.adapters(hosts) * network.host_gbs() / worst(crowds), found.back());
    found.back().inferred += fmt::format(" Routes: {}.", network.routing().label());
  }
  if (collide) found.push_back(propose_order(job, network, layouts, hosts));
}

}  // namespace fabricprobe::explain
