#include <algorithm>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/topology/readers.hpp"

namespace fabricprobe {
namespace {

// As for --host-rate.
constexpr double least_gbs = 1e-9;
constexpr double most_gbs = 1e6;

struct FatTree {
  int leaves = 4;
  int hosts = 4;    ///< On each leaf.
  int uplinks = 0;  ///< From each leaf, one to each spine of its pod.
  int pods = 1;
  double rate = 0;  ///< Unknown unless stated, so that a sweep can measure it.

  void set(const std::string& key, std::string_view value) {
    if (key == "rate") {
      rate = to_number<double>(value).value_or(0);
      if (const bool within = rate >= least_gbs && rate <= most_gbs; !within) {
        throw InputError("fattree: rate={} is not a rate in GB/s within the limits of {} and {}", value,
                         least_gbs, most_gbs);
      }
      return;
    }
    for (const auto& [name, count] :
         {std::pair{"leaves", &leaves}, {"hosts", &hosts}, {"uplinks", &uplinks}, {"pods", &pods}}) {
      if (key != name) continue;
      *count = to_number<int>(value).value_or(0);
      if (*count < 1)
        throw InputError("fattree: {}={} is not a count from 1 to the limit of {}", key, value, max_hosts);
      return;
    }
    throw InputError("fattree: '{}' is not one of leaves, hosts, uplinks, pods, rate", key);
  }
};

FatTree parse(std::string_view parameters) {
  FatTree tree;
  for (const std::string_view setting : split(parameters, ",")) {
    const auto parts = split(setting, "=");
    if (parts.size() != 2)
      throw InputError("fattree: '{}' is not of the form leaves=4 or rate=12.5", setting);
    tree.set(lower_case(parts[0]), parts[1]);
  }
  if (tree.uplinks == 0) tree.uplinks = tree.hosts;
  if (static_cast<std::size_t>(tree.leaves) * std::max(tree.hosts, tree.uplinks) > max_hosts) {
    throw InputError("fattree: more than the limit of {} hosts or uplinks", max_hosts);
  }
  if (tree.leaves % tree.pods != 0)
    throw InputError("fattree: {} leaves do not fill {} pods evenly", tree.leaves, tree.pods);
  return tree;
}

std::vector<NodeId> add_switches(FabricBuilder& builder, std::string_view prefix, int count) {
  std::vector<NodeId> switches(count);
  for (int i = 0; i < count; ++i)
    switches[i] = builder.invent(NodeKind::switch_chip, fmt::format("{}{}", prefix, i));
  return switches;
}

}  // namespace

FabricBuilder read_fattree(std::string_view parameters) {
  const FatTree tree = parse(parameters);
  const CableRate rate{.gbs = tree.rate};
  const int per_pod = tree.leaves / tree.pods;
  FabricBuilder builder(Origin::stated);
  const auto leaves = add_switches(builder, "leaf", tree.leaves);
  const auto spines = add_switches(builder, "spine", tree.pods * tree.uplinks);
  const auto cores = add_switches(builder, "core", tree.pods > 1 ? tree.uplinks * per_pod : 0);

  for (int leaf = 0; leaf < tree.leaves; ++leaf) {
    builder.put_at_edge(leaves[leaf]);
    for (int i = 0; i < tree.hosts; ++i) {
      const NodeId host =
          builder.invent(NodeKind::adapter, fmt::format("n{:03} hca0", (leaf * tree.hosts) + i));
      builder.cable({leaves[leaf], i + 1}, {host, 1}, rate);
    }
    for (int i = 0; i < tree.uplinks; ++i) {
      const NodeId spine = spines[(leaf / per_pod * tree.uplinks) + i];
      builder.cable({leaves[leaf], tree.hosts + i + 1}, {spine, (leaf % per_pod) + 1}, rate);
    }
  }
  // The i-th spines of all pods share a set of cores, one for each leaf below a spine.
  for (int core = 0; core < std::ssize(cores); ++core) {
    for (int pod = 0; pod < tree.pods; ++pod) {
      const NodeId spine = spines[(pod * tree.uplinks) + (core / per_pod)];
      builder.cable({spine, per_pod + (core % per_pod) + 1}, {cores[core], pod + 1}, rate);
    }
  }
  return builder;
}

}  // namespace fabricprobe
