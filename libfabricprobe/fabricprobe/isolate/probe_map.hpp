#pragma once

#include <string>
#include <vector>

#include "coll/random.hpp"
#include "fabricprobe/judge/blame.hpp"
#include "fabricprobe/topology/network.hpp"

namespace fabricprobe {

/// One adapter of a host, with the rank that probes through it.
using NicId = coll::Index<struct NicTag>;

/// How much of a path is known, from the least.
enum class Knowledge : std::uint8_t {
  nothing,
  leaves,  ///< Which hosts share a switch, but not the cables between switches.
  routes,
};

/// A transfer from one adapter to another.
struct Path {
  NicId from;
  NicId to;
  /// What it is known to cross: the one's sending side, the other's receiving side, switches and links.
  std::vector<Part> parts;
  bool hidden = false;  ///< It may cross cables besides.
  /// The bundles of cables that it takes out of its leaf or pod and into the other's. Paths that share none
  /// cannot collide, whatever the routes.
  std::vector<int> trunks;
};

/// What there is to probe, and which probes cross what. Nothing that is merely assumed to exist is a part.
class ProbeMap {
 public:
  struct Nic {
    std::string host;
    std::string adapter;  ///< Empty unless it is known.
    coll::WorldRank rank;
    EndpointId endpoint;  ///< Invalid unless the topology shows which it is.
    int group = 0;

    [[nodiscard]] std::string name() const { return adapter.empty() ? host : host + "/" + adapter; }
  };

  /// `network` may be null. There must be two hosts or more.
  ProbeMap(const Network* network, std::vector<Nic> nics, coll::Random& random);

  [[nodiscard]] Knowledge knowledge() const { return knowledge_; }
  [[nodiscard]] bool has_routes() const { return knowledge_ == Knowledge::routes; }
  /// Assumed if any part of any route is.
  [[nodiscard]] Origin routes() const { return routes_; }
  /// Gives up the routes, or else the leaves, since the fabric has contradicted them.
  void distrust(const std::string& contradiction);
  /// What has been given up, and why. Empty if nothing.
  [[nodiscard]] const std::string& distrusted() const { return distrusted_; }
  [[nodiscard]] const Network* network() const { return network_; }

  /// By leaf and port, or with no topology by name.
  [[nodiscard]] const std::vector<Nic>& nics() const { return nics_; }
  [[nodiscard]] int size() const { return static_cast<int>(nics_.size()); }
  /// By leaf. With no topology these are runs of names, which tend to share a switch: that spares probes some
  /// collisions, and is no evidence.
  [[nodiscard]] const std::vector<std::vector<NicId>>& groups() const { return groups_; }

  // Parts come in pairs: the two sides of an adapter, or directions of a cable. A switch has only the first.
  [[nodiscard]] int part_count() const { return first_switch_ + (2 * switches_); }
  [[nodiscard]] static Part sender(NicId nic) { return Part(2 * nic); }
  [[nodiscard]] static Part receiver(NicId nic) { return Part((2 * nic) + 1); }
  [[nodiscard]] static Part opposite(Part part) { return Part(static_cast<unsigned>(part) ^ 1U); }
  /// The first of its pair, which stands for the whole adapter or cable.
  [[nodiscard]] static Part whole(Part part) { return std::min(part, opposite(part)); }
  [[nodiscard]] bool is_nic(Part part) const { return part < 2 * size(); }
  [[nodiscard]] bool is_switch(Part part) const { return part >= first_switch_; }
  [[nodiscard]] bool is_link(Part part) const { return !is_nic(part) && !is_switch(part); }
  [[nodiscard]] static NicId nic(Part part) { return NicId(part / 2); }
  [[nodiscard]] LinkId link(Part part) const { return LinkId(part - (2 * size())); }
  [[nodiscard]] NodeId node(Part part) const { return NodeId((part - first_switch_) / 2); }
  [[nodiscard]] NodeId leaf(NicId nic) const { return network_->fabric()[nics_[nic].endpoint].leaf; }
  /// Whether it is a side of an adapter, or a link that some pair's route is known to cross.
  [[nodiscard]] bool needs_check(Part part) const;

  /// Whether the two are known to be on one switch.
  [[nodiscard]] bool near(NicId a, NicId b) const {
    return knowledge_ != Knowledge::nothing && nics_[a].group == nics_[b].group;
  }
  /// An adapter, a link or a switch, as a user knows it.
  [[nodiscard]] std::string name(Part part) const;

  [[nodiscard]] Path path(NicId from, NicId to) const;
  /// There and back, as whole parts. Its two adapters are in order.
  [[nodiscard]] Path round_trip(NicId a, NicId b) const;
  /// Some paths that cross a part, in random order. For an adapter they include near and far partners.
  [[nodiscard]] std::vector<Path> paths_across(Part part, coll::Random& random) const;

 private:
  /// Any adapter of a group reaches `to` across the link.
  struct Crossing {
    int group;
    NicId to;
  };

  void find_groups();
  void find_crossings(coll::Random& random);
  [[nodiscard]] Part part_of(NodeId node) const { return Part(first_switch_ + (2 * node)); }

  const Network* network_;
  Knowledge knowledge_ = Knowledge::nothing;
  Origin routes_ = Origin::read;
  std::string distrusted_;
  std::vector<Nic> nics_;
  int first_switch_ = 0;
  int switches_ = 0;
  std::vector<std::vector<NicId>> groups_;
  std::vector<std::vector<int>> ancestry_;        ///< By group: a number for it, for its pod, and so on.
  std::vector<std::vector<Crossing>> crossings_;  ///< By link: a random few.
};

}  // namespace fabricprobe
