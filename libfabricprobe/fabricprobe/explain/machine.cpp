#include "fabricprobe/explain/machine.hpp"

#include <algorithm>
#include <numeric>

#include "coll/algorithms/algorithms.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/predict/volume.hpp"

namespace fabricprobe {
namespace {

/// The part of a schedule's buffer that leaves and enters each GPU and each node.
struct LinkBytes {
  std::vector<double> gpus;   ///< By rank, then direction: to and from its own node.
  std::vector<double> nodes;  ///< By node, then direction.

  LinkBytes(const coll::Schedule& schedule, const Machine& machine)
      : gpus(2 * machine.nodes * machine.gpus), nodes(2 * machine.nodes) {
    // Only rings have this many rounds, and all of theirs carry the same, so a few stand for the rest.
    constexpr int most_rounds = 512;
    constexpr int sampled_rounds = 8;
    const coll::Shape& shape = schedule.shape();
    const int examined = shape.rounds > most_rounds ? sampled_rounds : shape.rounds;
    const double chunk = static_cast<double>(shape.rounds) / examined / shape.chunks;
    coll::Round round;
    for (int rank = 0; rank < shape.ranks; ++rank) {
      for (int i = 0; i < examined; ++i) {
        schedule.get(coll::Rank(rank), i * shape.rounds / examined, round);
        for (const coll::Send& send : round.sends)
          add(rank, send.to, machine.gpus, send.source.count * chunk);
      }
    }
  }

  void add(int from, int to, int per_node, double bytes) {
    const bool crosses = from / per_node != to / per_node;
    std::vector<double>& links = crosses ? nodes : gpus;
    const int scale = crosses ? per_node : 1;
    links[2 * (from / scale)] += bytes;
    links[(2 * (to / scale)) + 1] += bytes;
  }
};

/// Each node's GPUs in the order of one channel, which starts at `first`.
std::vector<coll::NodeRanks> chains_from(int first, const Machine& machine) {
  std::vector<coll::NodeRanks> nodes(machine.nodes);
  for (int node = 0; node < machine.nodes; ++node) {
    for (int i = 0; i < machine.gpus; ++i)
      nodes[node].emplace_back((node * machine.gpus) + ((first + i) % machine.gpus));
  }
  return nodes;
}

}  // namespace

// NCCL gives each adapter in use a channel, which starts at the GPU beside it. Further channels only repeat
// these, and so change no link's share.
MachineLoad load_of(const Machine& machine, GpuAlgorithm algorithm) {
  const long ranks = static_cast<long>(machine.nodes) * machine.gpus;
  if (ranks < 2) throw InputError("one GPU has nobody to exchange data with: give more --nodes or --gpus");
  if (ranks > Machine::most_ranks)
    throw InputError("{} GPUs are more than the limit of {}", ranks, Machine::most_ranks);

  MachineLoad load{.channels = machine.nodes > 1 ? machine.adapters : 1};
  std::vector<double> gpus(2 * ranks);
  std::vector<double> nodes(2 * machine.nodes);
  for (int channel = 0; channel < load.channels; ++channel) {
    const auto chains = chains_from(channel * machine.gpus / load.channels, machine);
    const auto schedule = algorithm == GpuAlgorithm::ring
                              ? coll::ring(coll::Collective::allreduce, chains, /*channels=*/1)
                              : coll::tree_allreduce(chains, /*slices=*/1);
    const LinkBytes bytes(*schedule, machine);
    std::ranges::transform(gpus, bytes.gpus, gpus.begin(), std::plus());
    std::ranges::transform(nodes, bytes.nodes, nodes.begin(), std::plus());
    load.adapter = std::max(load.adapter, std::ranges::max(bytes.nodes) / load.channels);
  }
  load.gpu = std::ranges::max(gpus) / load.channels;
  load.node = std::ranges::max(nodes) / load.channels;
  return load;
}

MachineThroughput throughput_of(const Machine& machine, GpuAlgorithm algorithm) {
  const MachineLoad load = load_of(machine, algorithm);
  const double inside = load.gpu > 0 ? load.gpu / machine.gpu_gbs : 0;  // Seconds for a size of 1 GB.
  const double between = load.adapter > 0 ? load.adapter / machine.adapter_gbs : 0;
  const double algbw = 1 / std::max(inside, between);
  return {load, algbw, algbw * bus_factor("allreduce", machine.nodes * machine.gpus), between > inside};
}

}  // namespace fabricprobe
