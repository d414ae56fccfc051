#pragma once

#include <string>
#include <vector>

#include "coll/random.hpp"
#include "fabricprobe/analysis/blame.hpp"
#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/job/rails.hpp"

namespace fabricprobe {

/// One adapter of a host, with the rank that probes through it.
using NicId = coll::Index<struct NicTag>;

/// A transfer from one adapter to another. Its parts are the one's sending side, the other's receiving side,
/// and the links between switches.
struct Path {
  NicId from;
  NicId to;
  std::vector<Part> parts;
};

/// What there is to probe, and which probes cross what.
class ProbeMap {
 public:
  struct Nic {
    std::string host;
    std::string adapter;  ///< Empty unless it is known, or the host is probed through several.
    WorldRank rank;
    EndpointId endpoint;
    int group = 0;  ///< Its leaf, if that is known.

    [[nodiscard]] std::string name() const { return adapter.empty() ? host : host + "/" + adapter; }
  };

  /// The adapters that the topology gives the ranks. There must be two hosts or more.
  ProbeMap(const Allocation& allocation, coll::Random& random);
  /// The ports of one rail. It has leaves and routes only if the topology shows which is which.
  ProbeMap(const Allocation& allocation, const std::vector<Attachment>& rail, coll::Random& random);

  /// By leaf and port, or with no topology by name, since neighbours by name tend to share a switch.
  [[nodiscard]] const std::vector<Nic>& nics() const { return nics_; }
  [[nodiscard]] int size() const { return static_cast<int>(nics_.size()); }
  /// Whether each pair has one route that is known or assumed. Otherwise paths hold no links.
  [[nodiscard]] bool has_routes() const { return network_ != nullptr; }
  /// Assumed if any part of any route is.
  [[nodiscard]] Origin routes() const { return routes_; }
  [[nodiscard]] const Network* network() const { return network_; }

  /// Every part that some path crosses is below this.
  [[nodiscard]] int part_count() const { return (2 * size()) + static_cast<int>(crossings_.size()); }
  [[nodiscard]] static Part sender(NicId nic) { return Part(2 * nic); }
  [[nodiscard]] static Part receiver(NicId nic) { return Part((2 * nic) + 1); }
  /// The other side of an adapter, or the other direction of a cable.
  [[nodiscard]] static Part opposite(Part part) { return Part(static_cast<unsigned>(part) ^ 1U); }
  [[nodiscard]] bool is_link(Part part) const { return part >= 2 * size(); }
  [[nodiscard]] static NicId nic(Part part) { return NicId(part / 2); }
  [[nodiscard]] LinkId link(Part part) const { return LinkId(part - (2 * size())); }
  [[nodiscard]] bool is_used(Part part) const { return !is_link(part) || !crossings_[link(part)].empty(); }

  [[nodiscard]] Path path(NicId from, NicId to) const;
  /// Some paths that cross a part, in random order. For an adapter they include near and far partners.
  [[nodiscard]] std::vector<Path> paths_across(Part part, coll::Random& random) const;
  /// Whether two adapters are on one leaf, or with no topology, next to each other.
  [[nodiscard]] bool are_near(NicId a, NicId b) const;

 private:
  /// Any adapter of a group reaches `to` across the link.
  struct Crossing {
    int group;
    NicId to;
  };

  void arrange(const Allocation& allocation, coll::Random& random);
  void find_crossings(coll::Random& random);

  const Network* network_ = nullptr;
  Origin routes_ = Origin::read;
  bool has_leaves_ = false;
  std::vector<Nic> nics_;
  std::vector<std::vector<NicId>> groups_;
  std::vector<std::vector<Crossing>> crossings_;  ///< By link: a random few.
};

}  // namespace fabricprobe
