#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabricprobe/topology/network.hpp"

namespace fabricprobe {

/// A host's place in a Pool.
using Member = coll::Index<struct MemberTag>;
/// Members in rank order.
using Lineup = std::vector<Member>;

/// The hosts that a search may choose from, switch-sorted, each standing for the adapter of its first rank.
/// It remembers the routes between them, which a search looks up millions of times.
class Pool {
 public:
  Pool(const Network& network, const std::vector<HostId>& hosts, int per_node = 1);

  [[nodiscard]] const Network& network() const { return *network_; }
  [[nodiscard]] int size() const { return static_cast<int>(hosts_.size()); }
  [[nodiscard]] HostId host(Member member) const { return hosts_[member]; }
  /// The members on each leaf that has any.
  [[nodiscard]] const std::vector<Lineup>& leaves() const { return leaves_; }
  [[nodiscard]] int leaf(Member member) const { return leaf_of_[member]; }

  /// How many times slower than usual a member's own link is, or 1.
  [[nodiscard]] double handicap(Member member) const { return handicaps_[member]; }
  /// How many times longer than on a usual adapter a flow takes on this link.
  [[nodiscard]] double cost(LinkId link) const {
    return network_->host_gbs().value * 1e9 / network_->capacity(link);
  }

  /// The links between switches on the way from a leaf to a member. The view lasts until the next call.
  std::span<const Hop> route(int leaf, Member to) {
    Stored& stored = routes_[(leaf * columns_) + (by_leaf_ ? leaf_of_[to] : +to)];
    if (stored.begin == unknown) stored = trace(leaf, to);
    return {hops_.data() + stored.begin, stored.size};
  }

 private:
  static constexpr std::uint32_t unknown = UINT32_MAX;
  struct Stored {
    std::uint32_t begin = unknown;
    std::uint32_t size = 0;
  };

  Stored trace(int leaf, Member to);
  [[nodiscard]] EndpointId endpoint(Member member) const {
    return network_->endpoints(hosts_[member], 0, per_node_).front();
  }

  const Network* network_;
  int per_node_;
  std::vector<HostId> hosts_;
  std::vector<Lineup> leaves_;
  std::vector<int> leaf_of_;
  std::vector<double> handicaps_;
  bool by_leaf_;  ///< An even split treats all hosts of a leaf alike.
  std::size_t columns_ = 0;
  std::vector<Stored> routes_;
  std::vector<Hop> hops_;
  Route scratch_;
};

/// Lineups that keep each leaf's hosts together, and hosts that are reached through the same uplink far
/// apart. A shift has no collision if the second distance is at least the number of hosts taken from any
/// leaf. Those on fewer leaves come first.
std::vector<Lineup> staggered_lineups(Pool& pool, int nodes);

/// As many hosts of one leaf as possible, with as many hosts as that leaf reaches through one link.
Lineup funnelled_lineup(Pool& pool, int nodes);

/// Pairs each host of a leaf with one reached through the same uplink as the last, for a ring that collides.
Lineup zigzag_lineup(Pool& pool, int nodes);

}  // namespace fabricprobe
