#include <cmath>
#include <limits>

#include "coll/names.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/explain/machine.hpp"

namespace fabricprobe {
namespace {

Machine machine_of(const MachineRequest& request) {
  if (request.gpu_gbs && request.one_node_algbw)
    throw InputError("give --gpu-rate or --one-node-algbw, not both");
  if (request.gpus > 1 && !request.gpu_gbs && !request.one_node_algbw) {
    throw InputError(
        "give --gpu-rate, what one GPU sends inside its node in GB/s (about a ring's busbw on one node), or "
        "--one-node-algbw with --algo");
  }
  if (request.gpus == 1 && !request.adapter_gbs)
    throw InputError("give --adapter-rate, the rate of one adapter in GB/s: 50 for 400 Gbit/s");
  Machine machine{.gpus = request.gpus,
                  .adapters = request.adapters.value_or(std::min(request.gpus, Machine::most_adapters)),
                  .gpu_gbs = request.gpu_gbs.value_or(0),
                  .adapter_gbs = request.adapter_gbs.value_or(std::numeric_limits<double>::infinity())};
  if (request.one_node_algbw) {
    if (!request.algorithm) throw InputError("--one-node-algbw needs the --algo with which it was measured");
    machine.gpu_gbs = *request.one_node_algbw * load_of(machine, *request.algorithm).gpu;
  }
  return machine;
}

Finding describe_throughput(const Machine& machine, GpuAlgorithm algorithm,
                            const MachineThroughput& throughput) {
  const MachineLoad& load = throughput.load;
  const int ranks = machine.nodes * machine.gpus;
  std::string text = "For a size S: ";
  if (load.gpu > 0) {
    text += fmt::format(
        "the busiest GPU sends {:.4g} S inside its node, which allows {} / {:.4g} = {} GB/s. ", load.gpu,
        format_figure(machine.gpu_gbs), load.gpu, format_figure(machine.gpu_gbs / load.gpu));
  }
  if (load.adapter > 0) {
    text += fmt::format("{} busiest node sends {:.4g} S, or {:.4g} S through each adapter, which ",
                        load.gpu > 0 ? "The" : "the", load.node, load.adapter);
    text += std::isinf(machine.adapter_gbs)
                ? fmt::format(
                      "is assumed to carry the {} GB/s that this takes (--adapter-rate states what it can). ",
                      format_figure(throughput.algbw * load.adapter))
                : fmt::format("allows {} / {:.4g} = {} GB/s. ", format_figure(machine.adapter_gbs),
                              load.adapter, format_figure(machine.adapter_gbs / load.adapter));
  }
  text += fmt::format("So {} limit it: algbw {} GB/s, and busbw {} x 2 x {}/{} = {} GB/s.",
                      throughput.network_limits ? "the adapters" : "the GPUs' links",
                      format_figure(throughput.algbw), format_figure(throughput.algbw), ranks - 1, ranks,
                      format_figure(throughput.busbw));
  const Record figures{{"algo", coll::name(algorithm)},
                       {"nodes", machine.nodes},
                       {"ranks", ranks},
                       {"algbw", throughput.algbw},
                       {"busbw", throughput.busbw},
                       {"limit", std::string(throughput.network_limits ? "adapter" : "gpu")},
                       {"gpu_load", load.gpu},
                       {"adapter_load", load.adapter},
                       {"model", true}};
  return {.cause = "expected",
          .inferred = text,
          .advice = "Measure it. Latency and protocol overhead are not in the model, so use a large size.",
          .command = fmt::format("mpirun -np {} -N {} -x NCCL_ALGO={} all_reduce_perf -b 8G -e 8G", ranks,
                                 machine.gpus, coll::name(algorithm)),
          .details = figures};
}

Finding describe_change(const Machine& machine, const MachineThroughput& one, const MachineThroughput& more) {
  const double before = one.busbw / one.algbw;
  const double after = more.busbw / more.algbw;
  const double real = (more.algbw / one.algbw) - 1;
  std::string text = fmt::format(
      "busbw goes from {} to {} GB/s. Its factor 2(n-1)/n rises from {:.4g} to {:.4g}: {:+.1f}% from the "
      "formula alone. algbw goes from {} to {} GB/s: a real {} of {:.1f}%. ",
      format_figure(one.busbw), format_figure(more.busbw), before, after, 100 * ((after / before) - 1),
      format_figure(one.algbw), format_figure(more.algbw), real < 0 ? "loss" : "gain", 100 * std::abs(real));
  if (more.network_limits) {
    text += "The limit moves from the GPUs' links to the adapters.";
  } else if (more.load.gpu < one.load.gpu - 1e-9) {
    text += fmt::format(
        "On one node all channels take the GPUs in the same order, so the busiest carries {:.4g} S. With {} "
        "channels that start beside different adapters, the GPUs take turns at the lighter places, and the "
        "busiest carries {:.4g} S. ",
        one.load.gpu, more.load.channels, more.load.gpu);
  } else {
    text += fmt::format(
        "The GPUs' links remain the limit, and the busiest carries {:.4g} S where it carried {:.4g} S.",
        more.load.gpu, one.load.gpu);
  }
  return {.cause = "against-one-node",
          .inferred = text,
          .advice =
              "Compare algbw across node counts, since busbw assumes a flat ring. The Trees and Channel "
              "lines of NCCL_DEBUG=INFO show where the channels really start.",
          .details = {{"nodes", machine.nodes},
                      {"formula_gain", (after / before) - 1},
                      {"real_gain", real},
                      {"model", true}}};
}

}  // namespace

std::vector<Finding> observe(const MachineRequest& request) {
  const Machine single = machine_of(request);
  std::vector<Finding> all;
  for (const GpuAlgorithm algorithm :
       request.algorithm ? std::vector{*request.algorithm} : coll::all_values<GpuAlgorithm>()) {
    for (const int nodes : request.nodes) {
      Machine machine = single;
      machine.nodes = nodes;
      const std::size_t first = all.size();
      const MachineThroughput throughput = throughput_of(machine, algorithm);
      all.push_back(describe_throughput(machine, algorithm, throughput));
      if (request.one_node_algbw && nodes == request.nodes[0]) {
        all.back().inferred = fmt::format(
                                  "The {} GB/s on one node, where the busiest GPU sends {:.4g} x the size, "
                                  "make a GPU's rate {} GB/s. ",
                                  format_figure(*request.one_node_algbw),
                                  single.gpu_gbs / *request.one_node_algbw, format_figure(single.gpu_gbs)) +
                              all.back().inferred;
      }
      if (nodes > 1 && machine.gpus > 1)
        all.push_back(describe_change(machine, throughput_of(single, algorithm), throughput));
      for (std::size_t i = first; i < all.size(); ++i) {
        all[i].inferred_from = fmt::format(
            "a model, not a measurement: {} allreduce on {} with {} and {}", coll::name(algorithm),
            counted(nodes, "node"), counted(machine.gpus, "GPU"), counted(machine.adapters, "adapter"));
      }
    }
  }
  return all;
}

}  // namespace fabricprobe
