#pragma once

#include <optional>
#include <string_view>

#include "coll/operation.hpp"
#include "fabricprobe/predict/placement.hpp"

namespace fabricprobe {

// Sizes and bandwidths as nccl-tests defines them. Logs hold collectives that libcoll lacks, so these go by
// name.

inline constexpr std::size_t default_size = 64U << 20U;

/// That, or more where so many ranks would cut it into messages that spend a twentieth of their time on
/// latency.
std::size_t bandwidth_size(int ranks, double latency_us, double rank_gbs);

/// The operation whose buffer comes nearest to `size` from below. A block for each rank has at least one
/// element.
coll::Operation operation_of(coll::Collective collective, std::size_t size, int ranks,
                             coll::Datatype type = coll::Datatype::float32,
                             coll::ReduceOp op = coll::ReduceOp::sum);

/// The bytes that the three bandwidths divide by the time.
struct Volume {
  double alg = 0;
  double bus = 0;
  double node = 0;  ///< What the ideal flat algorithm sends out of one node.
};

/// `ranks` are those of one communicator, or zero if unknown.
Volume volume_of(std::string_view collective, double bytes, int ranks, int nodes);
/// With groups, the first two are those of one, and the third is that of all on the node.
Volume volume_of(const coll::Operation& operation, int nodes, int per_node, const RankGroups& groups = {});
inline Volume volume_of(const coll::Operation& operation, const Placement& placement) {
  return volume_of(operation, static_cast<int>(placement.hosts.size()), placement.per_node, placement.groups);
}

/// busbw over algbw.
inline double bus_factor(std::string_view collective, int ranks) {
  return volume_of(collective, 1, ranks, 1).bus;
}

/// Decimal GB/s. Empty if no time passed.
inline std::optional<double> gbs(double bytes, double seconds) {
  return seconds > 0 ? std::optional(bytes / seconds / 1e9) : std::nullopt;
}

}  // namespace fabricprobe
