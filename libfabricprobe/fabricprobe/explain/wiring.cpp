#include <algorithm>
#include <set>

#include "fabricprobe/explain/explainers.hpp"
#include "fabricprobe/nccl/collective.hpp"
#include "fabricprobe/tally.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe::explain {
namespace {

using nccl::HostWiring;
using nccl::TreeCheck;
using nccl::Wiring;

/// "4" or "4 to 6".
std::string range_of(const std::set<int>& values) {
  if (values.size() == 1) return std::to_string(*values.begin());
  return fmt::format("{} to {}", *values.begin(), *values.rbegin());
}

void explain_warnings(const Job& job, Observations& found) {
  // The finding of a run that stopped quotes them.
  if (job.warnings.empty() || job.stopped) return;
  const auto network =
      std::ranges::find_if(job.warnings, [](const std::string& text) { return contains(text, "NET/IB"); });
  const bool serious = network != job.warnings.end();
  found.push_back(
      {.topic = "warnings",
       .level = serious ? Level::warning : Level::note,
       .observed = fmt::format("In {} of NCCL's, {}.",
                               job.warnings.size() == 1 ? "a warning" : "one of several warnings",
                               serious ? *network : job.warnings[0]),
       .inferred = serious ? "The run finished, but an adapter or its link had trouble."
                           : "The run finished, so NCCL found a way round it, which may be slower.",
       .next = serious ? "Check that host with fabricprobe host, and its cable with fabricprobe audit."
                       : "Search the log for NCCL WARN."});
}

void explain_shortcuts(const Job& job, const Wiring& wiring, Observations& found) {
  if (wiring.nvlink_edges > 0) {
    found.push_back({.topic = "nvlink",
                     .observed = fmt::format("{} between hosts do not use the network.",
                                             counted(wiring.nvlink_edges, "edge")),
                     .inferred = "The hosts share an NVLink domain, or are containers on one machine, so the "
                                 "figures do not measure the adapters.",
                     .next = "To measure the network, turn that off.",
                     .command = rerun(job, job.hosts, "-b 8 -e 1G -f 2", "NCCL_MNNVL_ENABLE=0")});
  }
  if (wiring.staged_edges == 0) return;
  found.push_back(
      {.topic = "shared-memory",
       .observed = fmt::format("{} of {} inside hosts go through shared memory, and not from GPU to GPU.",
                               wiring.staged_edges, counted(wiring.local_edges, "edge")),
       .inferred = "PCIe and the processors then limit the rate. That is usual between sockets with no "
                   "NVLink, and on GeForce cards.",
       .next = "If nvidia-smi topo -m shows NVLink, look for NCCL_P2P_DISABLE, and let each rank see all the "
               "GPUs.",
       .figures = {{"staged_edges", wiring.staged_edges}}});
}

void explain_transport(const Job& job, Observations& found) {
  if (job.setting("network") != "Socket" || job.hosts.size() < 2) return;
  const bool disabled = job.number("NCCL_IB_DISABLE") != 0;
  found.push_back(
      {.topic = "sockets",
       .level = Level::warning,
       .observed = disabled ? "NCCL uses TCP sockets, and NCCL_IB_DISABLE is set." : "NCCL uses TCP sockets.",
       .inferred = "If the hosts have InfiniBand, RoCE or EFA, NCCL is not using it.",
       .next = disabled ? "Unset NCCL_IB_DISABLE."
                        : "Run ibv_devinfo where the test runs. A container needs /dev/infiniband and "
                          "libibverbs, and EFA needs its plugin."});
}

void explain_gpudirect(const Job& job, const Wiring& wiring, Observations& found) {
  const auto [lines, direct] = nccl::gpudirect_of(wiring);
  std::vector<std::string> without;
  for (const HostWiring& host : wiring.hosts) {
    if (host.network_lines > 0 && host.gpudirect_lines == 0) without.push_back(host.name);
  }
  if (lines == 0 || job.setting("network") == "Socket") return;
  Observation& made =
      found.emplace_back(Observation{.topic = direct == lines ? "gpudirect" : "no-gpudirect",
                                     .level = direct == lines ? Level::note : Level::warning,
                                     .figures = {{"lines", lines}, {"gpudirect_lines", direct}}});
  const char* check =
      "check that nvidia-peermem or DMA-BUF is available, and that nvidia-smi topo -m shows PIX or PXB "
      "between each GPU and its adapter.";
  if (direct == lines) {
    made.observed = fmt::format("All {} network connection lines have /GDRDMA.", lines);
    made.inferred = "The adapters read and write GPU memory directly.";
    made.next = "Nothing to change.";
  } else if (direct == 0) {
    made.observed =
        fmt::format("No GPUDirect RDMA: none of the {} network connection lines has /GDRDMA.", lines);
    made.inferred = "Every byte passes through host memory, which costs latency and can halve the bandwidth.";
    made.next = fmt::format("If the adapters support it, {}", check);
  } else if (!without.empty()) {
    made.hosts = without;
    made.observed = fmt::format("{} of {} network connection lines have /GDRDMA, but none on {}.", direct,
                                lines, listed(without));
    made.inferred =
        "These hosts differ from the rest and stage through host memory, and the slowest sets the pace.";
    made.next = fmt::format("On them, {}", check);
  } else {
    made.observed =
        fmt::format("{} of {} network connection lines have /GDRDMA, some on every host.", direct, lines);
    made.inferred =
        "Some GPUs are too far from their adapter, or NCCL uses it only to receive, as it does on older "
        "GPUs.";
    made.next = "Compare nvidia-smi topo -m with NCCL_NET_GDR_LEVEL, and try NCCL_NET_GDR_READ=1.";
  }
}

std::string describe_devices(const HostWiring& host) {
  std::vector<std::string> loads;
  for (std::size_t i = 0; i < host.devices.size(); ++i) {
    const nccl::Device& device = host.devices[i];
    loads.push_back(fmt::format("{} on {}", device.sends,
                                device.name.empty() ? fmt::format("device {}", i) : device.name));
  }
  return fmt::format("{} has {}", host.name, listed(loads, 16));
}

void explain_balance(const Wiring& wiring, Observations& found) {
  Tally<int> counts;
  std::set<int> loads;
  std::vector<std::pair<const HostWiring*, std::multiset<int>>> senders;
  for (const HostWiring& host : wiring.hosts) {
    std::multiset<int> used;
    for (const nccl::Device& device : host.devices) {
      if (device.sends > 0) used.insert(device.sends);
    }
    // The adapters of a rank whose output is missing would look idle.
    if (used.empty() || host.silent_ranks > 0) continue;
    counts.add(static_cast<int>(used.size()));
    loads.insert(used.begin(), used.end());
    senders.emplace_back(&host, std::move(used));
  }
  if (senders.empty()) return;
  const int usual = counts.commonest();
  Observation& made =
      found.emplace_back(Observation{.topic = "adapter-balance", .figures = {{"adapters", usual}}});
  made.observed = fmt::format("{} sends through {}. Connections on each: {}.",
                              counts.counts().size() > 1 ? "The usual host" : "A host",
                              counted(usual, "network device"), range_of(loads));
  std::vector<std::string> odd;
  for (const auto& [host, used] : senders) {
    if (std::ssize(used) >= usual && *used.rbegin() < 2 * *used.begin()) continue;
    made.hosts.push_back(host->name);
    odd.push_back(describe_devices(*host));
  }
  const HostWiring& first = *senders[0].first;
  const int per_node = wiring.ranks / static_cast<int>(wiring.hosts.size());
  if (wiring.one_adapter) {
    made.hosts.clear();
    made.observed += " The plugin logs \"Forcing AWS OFI ndev\".";
    made.inferred =
        "These devices are one adapter, which aws-ofi-nccl presents several times. The balance is nominal, "
        "and NCCL tunes for more bandwidth than there is.";
    made.next = "Count the real adapters with fi_info -p efa.";
  } else if (!odd.empty()) {
    made.level = Level::warning;
    made.observed += fmt::format(
        " But {}{}.", odd[0], odd.size() > 1 ? fmt::format(", and {} more are uneven", odd.size() - 1) : "");
    made.inferred =
        "All channels carry equal parts, so the adapter with the most connections sets the pace of the job.";
    made.next = "On those hosts, look for a port that is down with ibstat, and check NCCL_IB_HCA.";
  } else if (std::ssize(first.devices) > usual && usual < per_node && !first.devices[0].name.empty()) {
    made.observed += fmt::format(" Others are idle: {}.", describe_devices(first));
    made.inferred = "The idle ones may be for storage or far from the GPUs. If not, their bandwidth is lost.";
    made.next = "Check them with nvidia-smi topo -m, and name the right ones in NCCL_IB_HCA.";
  } else {
    made.inferred = loads.size() == 1 ? "The load is even."
                                      : "The load is about even. A tree's roots and leaves have fewer "
                                        "connections than its other hosts.";
    made.next = "Check that this is the number of adapters that a host has for compute.";
  }
}

void explain_trees(const Job& job, const Wiring& wiring, Observations& found) {
  if (wiring.trees.empty()) return;
  std::vector<const TreeCheck*> broken;
  std::set<int> depths;
  std::set<int> crossings;
  std::set<int> logged;
  for (const TreeCheck& tree : wiring.trees) {
    if (!tree.problem.empty()) broken.push_back(&tree);
    depths.insert(tree.depth);
    crossings.insert(tree.crossings);
    logged.insert(tree.ranks);
  }
  const auto whole_trees =
      std::ranges::count_if(wiring.trees, [&](const TreeCheck& tree) { return tree.ranks >= wiring.ranks; });
  const bool whole = whole_trees == std::ssize(wiring.trees);
  Observation& made =
      found.emplace_back(Observation{.topic = "trees",
                                     .figures = {{"trees", wiring.trees.size()},
                                                 {"consistent", wiring.trees.size() - broken.size()},
                                                 {"complete", whole}}});
  if (!broken.empty()) {
    made.topic = "inconsistent-trees";
    made.level = Level::fault;
    for (const int host : broken[0]->hosts) made.hosts.push_back(wiring.hosts[host].name);
    made.observed = fmt::format("{} of {} contradict themselves. In channel {}, {}.", broken.size(),
                                counted(wiring.trees.size(), "tree"), broken[0]->channel, broken[0]->problem);
    made.inferred =
        "Ranks that disagree about a tree hang or sum wrongly when they use it. They usually differ in NCCL "
        "version, NCCL variables or the topology that they see; or the log mixes two jobs.";
    made.next =
        "Compare the library and the NCCL_ variables on these hosts. A ring avoids the trees meanwhile.";
    made.command = rerun(job, job.hosts, "-b 8 -e 128M -f 2", "NCCL_ALGO=Ring");
  } else if (whole) {
    made.observed = fmt::format(
        "{}: each spans all {} ranks, with depth {}. Edges between hosts in each: {}.",
        counted(wiring.trees.size(), "consistent tree"), wiring.ranks, range_of(depths), range_of(crossings));
    made.inferred = "All ranks agree on the topology. NCCL builds trees whether or not it uses them.";
    made.next = "NCCL_DEBUG_SUBSYS=INIT,TUNING logs the algorithm that each size uses, and explain reads it.";
  } else if (whole_trees > 0) {
    made.observed = fmt::format("{} of {} trees span all {} ranks, and none contradicts itself.", whole_trees,
                                wiring.trees.size(), wiring.ranks);
    made.inferred = "NCCL cuts its lines at 1,023 characters, which hides parts of the others.";
    made.next = "Nothing to change.";
  } else {
    made.observed = fmt::format("Only {} of {} ranks logged their place in the trees, with no contradiction.",
                                range_of(logged), wiring.ranks);
    made.inferred = "The log holds only some ranks' output, or its lines were cut.";
    made.next = "Pass NCCL_DEBUG=INFO to every rank, and collect all their output.";
  }
}

void explain_edges(const Job& job, const Wiring& wiring, Observations& found) {
  if (wiring.network_edges == 0) return;
  const auto in_trees = std::ranges::count_if(wiring.flows, &nccl::Flow::tree);
  Observation& made = found.emplace_back(
      Observation{.topic = "connections",
                  .observed = fmt::format("{}{}, and {} inside hosts, counting each direction and channel. ",
                                          wiring.overflowed ? "More than " : "",
                                          counted(wiring.network_edges, "network edge"), wiring.local_edges),
                  .next = "fabricprobe explain --topology lays them on the routes.",
                  .figures = {{"network_edges", wiring.network_edges}, {"local_edges", wiring.local_edges}}});
  made.observed += wiring.unpaired_edges == 0
                       ? "Every send has its receive."
                       : fmt::format("{} were logged by one end only.", wiring.unpaired_edges);
  if (wiring.several_communicators) {
    made.inferred =
        "The log holds several communicators, whose ranks cannot be told apart, so no tree was checked.";
  } else if (wiring.unpaired_edges > 0) {
    made.inferred = "Some ranks' output is missing, or they did not get as far.";
  } else if (!nccl::is_point_to_point(job.setting("collective"))) {
    made.inferred = fmt::format("The rings need {} and the trees {}, and an edge may serve both.",
                                std::ssize(wiring.flows) - in_trees, in_trees);
    if (!natural_less(job.setting("nccl_version"), "2.22"))
      made.inferred += " NCCL connects only those that it uses.";
  }
}

}  // namespace

void explain_wiring(const Job& job, Observations& found) {
  explain_warnings(job, found);
  explain_transport(job, found);
  if (job.wiring) {
    explain_shortcuts(job, *job.wiring, found);
    explain_gpudirect(job, *job.wiring, found);
    explain_balance(*job.wiring, found);
    explain_trees(job, *job.wiring, found);
    explain_edges(job, *job.wiring, found);
  } else if (job.hosts.size() > 1 && !job.stopped) {
    found.push_back(
        {.topic = "connections",
         .observed = "The log lists no connections, so GPUDirect, the adapters and the trees are unknown.",
         .next = "Run it once with NCCL_DEBUG=INFO.",
         .command = rerun(job, job.hosts, "-b 8 -e 1G -f 2", "NCCL_DEBUG=INFO")});
  }
}

}  // namespace fabricprobe::explain
