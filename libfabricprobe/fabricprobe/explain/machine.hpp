#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "fabricprobe/journal/finding.hpp"

namespace fabricprobe {

enum class GpuAlgorithm : std::uint8_t { ring, tree };

constexpr auto names_of(GpuAlgorithm /*unused*/) {
  return std::to_array<std::string_view>({"ring", "tree"});
}

/// Nodes whose GPUs meet in a switch, such as NVSwitch, on a network that does not block.
struct Machine {
  static constexpr int most_gpus = 128;
  static constexpr int most_adapters = 32;
  static constexpr int most_ranks = 32'768;

  int nodes = 1;
  int gpus = 8;            ///< Of one node.
  int adapters = 8;        ///< Likewise.
  double gpu_gbs = 0;      ///< What a GPU sends to the others of its node, and at once receives.
  double adapter_gbs = 0;  ///< In each direction. Infinite if it is not to limit.
};

/// The bytes that an allreduce puts on the busiest link of each kind, for each byte of its size.
struct MachineLoad {
  int channels = 1;
  double gpu = 0;
  double adapter = 0;
  double node = 0;  ///< All adapters of the busiest node.
};

/// Adds up what every send of the algorithm's schedule carries. Throws InputError.
MachineLoad load_of(const Machine& machine, GpuAlgorithm algorithm);

/// What large sizes give, when latency no longer counts.
struct MachineThroughput {
  MachineLoad load;
  double algbw = 0;
  double busbw = 0;
  bool network_limits = false;
};

MachineThroughput throughput_of(const Machine& machine, GpuAlgorithm algorithm);

/// A machine in the words of the command line.
struct MachineRequest {
  std::vector<int> nodes;
  int gpus = 8;
  std::optional<int> adapters;  ///< One for each GPU unless stated.
  std::optional<double> gpu_gbs;
  std::optional<double> one_node_algbw;   ///< A measurement, from which the GPUs' rate is worked out.
  std::optional<double> adapter_gbs;      ///< Without it, the adapters are taken to be fast enough.
  std::optional<GpuAlgorithm> algorithm;  ///< Both unless stated.
};

/// The expected bandwidths and the limiting link, and why they differ from those of one node. Throws
/// InputError.
std::vector<Finding> observe(const MachineRequest& request);

}  // namespace fabricprobe
