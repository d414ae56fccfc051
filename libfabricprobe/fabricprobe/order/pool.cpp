#include "fabricprobe/order/pool.hpp"

#include <algorithm>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/order/orders.hpp"

namespace fabricprobe {
namespace {

constexpr std::size_t max_routes = std::size_t{1} << 26U;
constexpr std::size_t max_remembered_hops = std::size_t{1} << 25U;

}  // namespace

Pool::Pool(const Network& network, const std::vector<HostId>& hosts, int per_node)
    : network_(&network),
      per_node_(per_node),
      hosts_(switch_sorted(network.fabric(), hosts)),
      by_leaf_(network.routing().spreads()) {
  const Fabric& fabric = network.fabric();
  NodeId last_leaf;
  for (const Member member : ids<Member>(hosts_)) {
    const Endpoint& own = fabric[endpoint(member)];
    if (own.leaf != last_leaf) leaves_.emplace_back();
    last_leaf = own.leaf;
    leaves_.back().push_back(member);
    leaf_of_.push_back(static_cast<int>(leaves_.size()) - 1);
    handicaps_.push_back(std::max(1.0, cost(own.uplink)));
  }
  columns_ = by_leaf_ ? leaves_.size() : hosts_.size();
  if (leaves_.size() * columns_ > max_routes) {
    throw InputError("{} hosts on {} leaves are too many to search: the limit is {} for their product",
                     hosts_.size(), leaves_.size(), max_routes);
  }
  routes_.resize(leaves_.size() * columns_);
}

Pool::Stored Pool::trace(int leaf, Member to) {
  if (leaf == leaf_of_[to]) return {0, 0};
  if (hops_.size() > max_remembered_hops) {
    hops_.clear();
    std::ranges::fill(routes_, Stored{});
  }
  network_->routing().trace(endpoint(leaves_[leaf].front()), endpoint(to), scratch_);
  const std::size_t begin = hops_.size();
  if (scratch_.size() > 2) hops_.insert(hops_.end(), scratch_.begin() + 1, scratch_.end() - 1);
  return {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(hops_.size() - begin)};
}

}  // namespace fabricprobe
