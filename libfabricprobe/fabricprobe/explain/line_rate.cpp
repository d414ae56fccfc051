#include <algorithm>
#include <cmath>

#include "fabricprobe/explain/explainers.hpp"
#include "fabricprobe/explain/machine.hpp"
#include "fabricprobe/nccl/collective.hpp"
#include "fabricprobe/tally.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe::explain {
namespace {

/// Headers and acknowledgements leave a good run about 90% of the line rate.
constexpr double good_share = 0.8;

template <typename T>
struct Known {
  T value;
  const char* origin;
};

/// What the busiest node sends for each byte of the size, as the points' node_gbs has it.
double flat_traffic(const Series& series) {
  const Sample& peak = series.peak();
  // It depends on where the ranks are.
  if (series.collective == "sendrecv") return std::max(1.0, std::round(peak.node_gbs / peak.busbw));
  return nccl::node_factor(series.collective, series.ranks, series.nodes);
}

/// The same for the algorithm that ran.
Known<double> traffic_of(const Job& job, const Series& series) {
  const double flat = flat_traffic(series);
  if (series.collective != "allreduce") return {flat, ""};
  const std::string known = job.algorithm_at(series.peak());
  if (known.ends_with("tree")) {
    // No node of a larger tree has more to do.
    constexpr int enough_nodes = 16;
    return {load_of({std::min(series.nodes, enough_nodes), 1, 1}, GpuAlgorithm::tree).node,
            " in the logged tree"};
  }
  if (known.starts_with("collnet") || known == "nvls") return {1, " to the switches that reduce it"};
  return {flat, known == "ring" ? " in the logged ring" : ", if a ring ran"};
}

std::optional<Known<int>> count_adapters(const Job& job, const Series& series,
                                         const ExplainOptions& options) {
  if (series.collective == "sendrecv" && flat_traffic(series) == 1)
    return {{1, "since one rank of a node sends to the next node"}};
  if (options.adapters) return {{*options.adapters, "as stated"}};
  if (job.wiring && job.wiring->one_adapter) return {{1, "which the plugin presents as several"}};
  Tally<int> used;
  for (const nccl::HostWiring& host : job.wiring ? job.wiring->hosts : std::vector<nccl::HostWiring>()) {
    const auto count =
        std::ranges::count_if(host.devices, [](const nccl::Device& device) { return device.sends > 0; });
    if (count > 0) used.add(static_cast<int>(count));
  }
  if (used.total() > 0) return {{used.commonest(), "as logged"}};
  if (options.network == nullptr || job.hosts.empty()) return std::nullopt;
  const Fabric& fabric = options.network->fabric();
  const auto cabled = static_cast<int>(fabric[fabric.resolve({job.hosts[0]})[0]].endpoints.size());
  return {{std::clamp(series.per_node(), 1, cabled), "from the topology"}};
}

std::optional<Known<double>> find_line_rate(const Job& job, const ExplainOptions& options) {
  if (options.adapter_gbs) return {{*options.adapter_gbs, "stated"}};
  if (const int mbits = job.number("adapter_mbits"); mbits > 0) return {{mbits / 8e3, "logged"}};
  if (options.network != nullptr) return {{options.network->host_gbs(), "from the topology"}};
  return std::nullopt;
}

void guess_line_rate(double gbs, bool per_adapter, Observation& made) {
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
  made.next = per_adapter ? "Give --adapter-rate in GB/s (ibstat's rate / 8) or --topology."
                          : "Give --adapters and --adapter-rate in GB/s (ibstat's rate / 8), or --topology.";
}

void judge_share(const Job& job, const Series& series, double share, Observation& made) {
  made.figures["share"] = share;
  // No algorithm sends less than half of what a ring does.
  const bool may_send_less = series.collective == "allreduce" && job.algorithm_at(series.peak()).empty();
  if (share > (may_send_less ? 2 : 1.02)) {
    made.level = Level::warning;
    made.inferred =
        "That cannot be: there are more adapters or faster ones, or the hosts are joined by NVLink.";
    made.next = "Check --adapters and --adapter-rate against ibstat.";
  } else if (share > 1 && may_send_less) {
    made.inferred =
        "No adapter exceeds its line rate, so fewer bytes crossed the network than a ring sends, as with a "
        "tree on two nodes, NVLS or SHARP; or there are more adapters than were counted.";
    made.next = "To measure the network itself, force a ring.";
    made.command = rerun(job, job.hosts, "-b 1G -e 1G", "NCCL_ALGO=Ring");
  } else if (share >= good_share) {
    made.inferred = "The adapters are the limit, and they are about as full as they get.";
    made.next = "Nothing needs tuning at large sizes: only more or faster adapters would help.";
  } else if (!series.levels_off()) {
    made.inferred = "These sizes may be too small to fill the adapters.";
    made.next = "Measure larger sizes before judging the network.";
  } else {
    made.level = Level::warning;
    made.inferred = job.setting("gpudirect") == "no"
                        ? "The adapters are not the limit. Staging through host memory is the first suspect."
                        : "The adapters are not the limit. It lies in PCIe, in the links between the GPUs, "
                          "in a collision, or in one slow host, which sets the pace of all.";
    made.next =
        "Run one host alone, for the limit inside a node; then fabric-isolate, for a slow host or link.";
  }
}

void judge_sweep(const Job& job, const Sample& peak, const ExplainOptions& options, Observations& found) {
  const auto line = options.adapter_gbs ? *options.adapter_gbs * options.adapters.value_or(1) : job.line_gbs;
  if (!(line > 0)) return;
  const double share = peak.node_gbs / *line;
  const bool good = share >= good_share;
  found.push_back(
      {.topic = "line-rate",
       .level = good ? Level::note : Level::warning,
       .observed = fmt::format("At the peak each node sends {} GB/s, {:.0f}% of the {} GB/s that {}.",
                               format_figure(peak.node_gbs), 100 * share, format_figure(*line),
                               options.adapter_gbs ? "was stated" : "the sweep took for a node"),
       .inferred = good ? "The hosts' own links are the limit."
                        : "The hosts' own links are not the limit: the size is too small, flows collide, or "
                          "something is slow.",
       .next = good ? "Nothing in the fabric needs attention for this series."
                    : "fabricprobe collisions names shared links, and fabric-isolate a slow host or cable.",
       .figures = {{"node_gbs", peak.node_gbs}, {"line_gbs", *line}, {"share", share}}});
}

}  // namespace

void explain_line_rate(const Job& job, const Series& series, const ExplainOptions& options,
                       Observations& found) {
  const Sample& peak = series.peak();
  if (series.nodes < 2 || peak.node_gbs <= 0) return;
  if (!job.imported) return judge_sweep(job, peak, options, found);
  if (series.collective == "unknown" || job.joined_by_nvlink()) return;
  if (const int groups = job.number("groups"); groups > 1) {
    return found.push_back(
        {.topic = "line-rate",
         .observed = fmt::format("Each of {} groups has a busbw of {} GB/s at the peak.", groups,
                                 format_figure(peak.busbw)),
         .inferred = "The log does not say which adapters a group uses, so they are not judged.",
         .next = "With one rank of each node in a group, compare that figure with one adapter's line rate."});
  }

  const auto adapters = count_adapters(job, series, options);
  const auto line = find_line_rate(job, options);
  const Known<double> traffic = traffic_of(job, series);
  // From busbw, as the journal's node_gbs is, so that a ring gives that very figure.
  const double node_gbs = peak.node_gbs * traffic.value / flat_traffic(series);
  const double each = node_gbs / (adapters ? adapters->value : 1);
  Observation& made =
      found.emplace_back(Observation{.topic = "line-rate", .figures = {{"node_gbs", node_gbs}}});
  made.observed = fmt::format("At the peak a node sends {:.3g} x the size{}: {} GB/s", traffic.value,
                              traffic.origin, format_figure(node_gbs));
  if (adapters) {
    made.observed += fmt::format(". Over {} ({}) that is {} GB/s each", counted(adapters->value, "adapter"),
                                 adapters->origin, format_figure(each));
    made.figures.update({{"adapters", adapters->value}, {"adapter_gbs", each}});
  }
  made.observed += fmt::format(", or {} Gbit/s", format_figure(8 * each));
  if (line && adapters) {
    made.observed += fmt::format(": {:.0f}% of the line rate of {} GB/s ({}).", 100 * each / line->value,
                                 format_figure(line->value), line->origin);
    made.figures["line_gbs"] = line->value;
    judge_share(job, series, each / line->value, made);
    if (options.adapter_gbs >= 200)
      made.inferred += " No adapter is that fast: --adapter-rate is in GB/s, not Gbit/s.";
  } else if (line) {
    made.observed += ".";
    made.inferred = fmt::format("That would fill {:.2f} adapters of {} GB/s.", each / line->value,
                                format_figure(line->value));
    made.next = "Give --adapters, or run with NCCL_DEBUG=INFO, which lists them.";
  } else {
    made.observed += ".";
    guess_line_rate(each, adapters.has_value(), made);
  }
  if (series.collective == "allreduce" && series.nodes == 2 && series.ranks > 2 &&
      job.algorithm_at(peak).empty()) {
    made.inferred +=
        fmt::format(" If a tree ran, each of two nodes sent only 1 x the size, which is {} GB/s.",
                    format_figure(peak.algbw));
  }
}

}  // namespace fabricprobe::explain
