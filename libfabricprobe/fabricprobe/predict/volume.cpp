#include "fabricprobe/predict/volume.hpp"

#include <algorithm>
#include <bit>

#include "coll/names.hpp"

namespace fabricprobe {

std::size_t bandwidth_size(int ranks, double latency_us, double rank_gbs) {
  constexpr double latencies = 20;
  constexpr double most = 0x1p40;
  const double wanted = std::min(most, latencies * latency_us * rank_gbs * 1e3 * ranks);
  return std::max(default_size, std::bit_ceil(static_cast<std::size_t>(wanted)));
}

coll::Operation operation_of(coll::Collective collective, std::size_t size, int ranks, coll::Datatype type,
                             coll::ReduceOp op) {
  const std::size_t count = size / coll::size_of(type) / coll::block_count(collective, ranks);
  const bool may_be_empty =
      size == 0 && !coll::traits(collective).scatters && !coll::traits(collective).gathers;
  return {collective, may_be_empty ? 0 : std::max<std::size_t>(count, 1), type, op};
}

Volume volume_of(std::string_view collective, double bytes, int ranks, int nodes) {
  const auto among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, collective) > 0;
  };
  // All of the buffer but the shares of `own` ranks.
  const auto for_others = [&](double total, double own) {
    return ranks > 0 ? total * (ranks - own) / ranks : total;
  };
  Volume volume{.alg = bytes, .bus = for_others(among({"allreduce"}) ? 2 * bytes : bytes, 1)};
  if (among({"broadcast", "reduce", "sendrecv", "hypercube"})) volume.bus = bytes;
  if (nodes < 2) return volume;

  const double per_node = static_cast<double>(ranks) / nodes;
  volume.node = volume.bus;
  if (among({"alltoall", "alltoallv"})) volume.node = for_others(per_node * bytes, per_node);
  if (among({"gather", "scatter"})) volume.node = for_others(bytes, per_node);
  return volume;
}

Volume volume_of(const coll::Operation& operation, int nodes, int per_node, const RankGroups& groups) {
  const int ranks = groups.size_among(nodes * per_node);
  const int here = groups.on_one_node(per_node);
  const int spanned = std::max((ranks + here - 1) / here, groups.leave_nodes(nodes, per_node) ? 2 : 1);
  Volume volume = volume_of(coll::name(operation.collective),
                            static_cast<double>(operation.buffer_bytes(ranks)), ranks, spanned);
  volume.node *= static_cast<double>(per_node) / here;
  return volume;
}

}  // namespace fabricprobe
