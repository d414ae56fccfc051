#include <algorithm>
#include <cmath>

#include "fabricprobe/analysis/explainers.hpp"
#include "fabricprobe/analysis/machine.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe::explain {
namespace {

/// Headers and acknowledgements leave a good run about 90% of the line rate.
constexpr double good_share = 0.8;

/// What the busiest node sends for each byte of the size, as the points' node_gbs has it.
double flat_traffic(const Curve& series) {
  const Sample& peak = series.peak();
  // It depends on where the ranks are.
  if (series.collective == "sendrecv") return std::max(1.0, std::round(peak.node_gbs / peak.busbw));
  return volume_of(series.collective, 1, series.ranks, series.nodes).node;
}

/// The same for the algorithm that ran.
Known<double> traffic_of(const Run& run, const Curve& series) {
  const double flat = flat_traffic(series);
  if (series.collective != "allreduce") return {flat, Origin::read, ""};
  const std::string known = algorithm_at(run, series.peak());
  if (known.ends_with("tree")) {
    // No node of a larger tree has more to do.
    constexpr int enough_nodes = 16;
    return {load_of({std::min(series.nodes, enough_nodes), 1, 1}, GpuAlgorithm::tree).node, Origin::read,
            " in the logged tree"};
  }
  if (known.starts_with("collnet") || known == "nvls")
    return {1, Origin::read, " to the switches that reduce it"};
  return known == "ring" ? Known<double>{flat, Origin::read, " in the logged ring"}
                         : Known<double>{flat, Origin::assumed, ", if a ring ran"};
}

std::optional<Known<int>> count_adapters(const Run& run, const Curve& series, const ExplainOptions& options) {
  if (series.collective == "sendrecv" && flat_traffic(series) == 1)
    return {{1, Origin::read, "since one rank of a node sends to the next node"}};
  if (options.adapters) return {{*options.adapters, Origin::stated, "as stated"}};
  const auto* wiring = run.last<nccl::Wiring>();
  if (wiring != nullptr && wiring->one_adapter)
    return {{1, Origin::read, "which the plugin presents as several"}};
  Tally<int> used;
  for (const nccl::HostWiring& host : wiring != nullptr ? wiring->hosts : std::vector<nccl::HostWiring>()) {
    const auto count =
        std::ranges::count_if(host.devices, [](const nccl::NetDevice& device) { return device.sends > 0; });
    if (count > 0) used.add(static_cast<int>(count));
  }
  if (used.total() > 0) return {{used.commonest(), Origin::read, "as logged"}};
  if (options.network == nullptr || run.opening.hosts.empty()) return std::nullopt;
  const Fabric& fabric = options.network->fabric();
  Known<int> cabled = fabric.adapters(fabric.resolve({run.opening.hosts[0]})[0]);
  cabled.value = std::clamp(series.per_node, 1, cabled.value);
  // One rank uses one adapter, however many there are.
  if (cabled.assumed() && series.per_node == 1) return {{1, Origin::read, "for its one rank"}};
  return cabled.assumed() ? std::nullopt : std::optional(cabled);
}

std::optional<Known<double>> find_line_rate(const Run& run, const ExplainOptions& options) {
  if (options.adapter_gbs) return {{*options.adapter_gbs, Origin::stated, "stated"}};
  if (const int mbits = run.config().adapter_mbits; mbits > 0) return {{mbits / 8e3, Origin::read, "logged"}};
  if (options.network == nullptr || options.network->host_gbs().assumed()) return std::nullopt;
  return {{options.network->host_gbs().value, options.network->host_gbs().origin, "from the topology"}};
}

void guess_line_rate(double gbs, bool per_adapter, Finding& made) {
  constexpr std::array usual_gbits{10, 25, 40, 100, 200, 400, 800};
  std::vector<std::string> shares;
  for (const int gbits : usual_gbits) {
    if (gbits >= 8 * gbs && shares.size() < 2)
      shares.push_back(fmt::format("{:.0f}% of {}G", 800 * gbs / gbits, gbits));
  }
  made.inferred = per_adapter ? "The log does not give the line rate."
                              : "The log gives neither the adapters nor their rate.";
  if (!shares.empty())
    made.inferred += fmt::format(" {} would be {}.", per_adapter ? "This" : "On one adapter this",
                                 fmt::join(shares, " or "));
  made.advice = per_adapter
                    ? "Give --adapter-rate in GB/s (ibstat's rate / 8) or --topology."
                    : "Give --adapters and --adapter-rate in GB/s (ibstat's rate / 8), or --topology.";
}

void judge_share(const Run& run, const Curve& series, double share, Finding& made) {
  made.details.set("share", share);
  // No algorithm sends less than half of what a ring does.
  const bool may_send_less = series.collective == "allreduce" && algorithm_at(run, series.peak()).empty();
  if (share > (may_send_less ? 2 : 1.02)) {
    made.level = Level::warning;
    made.inferred =
        "That cannot be: there are more adapters or faster ones, or the hosts are joined by NVLink.";
    made.advice = "Check --adapters and --adapter-rate against ibstat.";
  } else if (share > 1 && may_send_less) {
    made.inferred =
        "No adapter exceeds its line rate, so fewer bytes crossed the network than a ring sends, as with a "
        "tree on two nodes, NVLS or SHARP; or there are more adapters than were counted.";
    made.advice = "To measure the network itself, force a ring.";
    made.command = rerun(run, "-b 1G -e 1G", "NCCL_ALGO=Ring");
  } else if (share >= good_share) {
    made.inferred = "The adapters are the limit, and they are about as full as they get.";
    made.advice = "Nothing needs tuning at large sizes: only more or faster adapters would help.";
  } else if (!series.levels_off()) {
    made.inferred = "These sizes may be too small to fill the adapters.";
    made.advice = "Measure larger sizes before judging the network.";
  } else {
    made.level = Level::warning;
    made.inferred = run.config().gpudirect == "no"
                        ? "The adapters are not the limit. Staging through host memory is the first suspect."
                        : "The adapters are not the limit. It lies in PCIe, in the links between the GPUs, "
                          "in a collision, or in one slow host, which sets the pace of all.";
    made.advice =
        "Run one host alone, for the limit inside a node; then fabric-isolate, for a slow host or link.";
  }
}

void judge_sweep(const Run& run, const Sample& peak, const ExplainOptions& options, Findings& found) {
  const auto* rates = run.last<RunRates>();
  const auto own_gbs = rates != nullptr ? rates->line_gbs : std::nullopt;
  const auto line = options.adapter_gbs ? *options.adapter_gbs * options.adapters.value_or(1) : own_gbs;
  if (!(line > 0)) return;
  const double share = peak.node_gbs / *line;
  const bool good = share >= good_share;
  found.push_back(
      {.cause = "line-rate",
       .level = good ? Level::note : Level::warning,
       .evidence = fmt::format("At the peak each node sends {} GB/s{}, {:.0f}% of the {} GB/s that {}.",
                               format_figure(peak.node_gbs), peak.caveat(), 100 * share, format_figure(*line),
                               options.adapter_gbs ? "was stated" : "the sweep took for a node"),
       .inferred = good ? "The hosts' own links are the limit."
                        : "The hosts' own links are not the limit: the size is too small, flows collide, or "
                          "something is slow.",
       .advice = good ? "Nothing in the fabric needs attention for this series."
                      : "fabricprobe collisions names shared links, and fabric-isolate a slow host or cable.",
       .details = {{"node_gbs", peak.node_gbs}, {"line_gbs", *line}, {"share", share}}});
}

}  // namespace

void explain_line_rate(const Run& run, const Curve& series, const ExplainOptions& options, Findings& found) {
  const Sample& peak = series.peak();
  if (series.nodes < 2 || peak.node_gbs <= 0) return;
  if (!run.imported()) return judge_sweep(run, peak, options, found);
  if (series.collective == "unknown" || joined_by_nvlink(run)) return;
  if (const int groups = run.config().groups; groups > 1) {
    return found.push_back(
        {.cause = "line-rate",
         .evidence = fmt::format("Each of {} groups has a busbw of {} GB/s at the peak.", groups,
                                 format_figure(peak.busbw)),
         .inferred = "The log does not say which adapters a group uses, so they are not judged.",
         .advice =
             "With one rank of each node in a group, compare that figure with one adapter's line rate."});
  }

  const auto adapters = count_adapters(run, series, options);
  const auto line = find_line_rate(run, options);
  const Known<double> traffic = traffic_of(run, series);
  // From busbw, as the journal's node_gbs is, so that a ring gives that very figure.
  const double node_gbs = peak.node_gbs * traffic.value / flat_traffic(series);
  const double each = node_gbs / (adapters ? adapters->value : 1);
  Finding& made = found.emplace_back(Finding{.cause = "line-rate", .details = {{"node_gbs", node_gbs}}});
  made.evidence = fmt::format("At the peak a node sends {:.3g} x the size{}: {} GB/s", traffic.value,
                              traffic.source, format_figure(node_gbs));
  if (adapters) {
    made.evidence += fmt::format(". Over {} ({}) that is {} GB/s each", counted(adapters->value, "adapter"),
                                 adapters->source, format_figure(each));
    made.details.update({{"adapters", adapters->value}, {"adapter_gbs", each}});
  }
  made.evidence += fmt::format(", or {} Gbit/s", format_figure(8 * each));
  if (line && adapters) {
    made.evidence += fmt::format(": {:.0f}% of the line rate of {} GB/s ({}).", 100 * each / line->value,
                                 format_figure(line->value), line->source);
    made.details.set("line_gbs", line->value);
    judge_share(run, series, each / line->value, made);
    if (options.adapter_gbs >= 200)
      made.inferred += " No adapter is that fast: --adapter-rate is in GB/s, not Gbit/s.";
  } else if (line) {
    made.evidence += ".";
    made.inferred = fmt::format("That would fill {:.2f} adapters of {} GB/s.", each / line->value,
                                format_figure(line->value));
    made.advice = "Give --adapters, or run with NCCL_DEBUG=INFO, which lists them.";
  } else {
    made.evidence += ".";
    guess_line_rate(each, adapters.has_value(), made);
  }
  if (series.collective == "allreduce" && series.nodes == 2 && series.ranks > 2 &&
      algorithm_at(run, peak).empty()) {
    made.inferred +=
        fmt::format(" If a tree ran, each of two nodes sent only 1 x the size, which is {} GB/s.",
                    format_figure(peak.algbw));
  }
}

}  // namespace fabricprobe::explain
