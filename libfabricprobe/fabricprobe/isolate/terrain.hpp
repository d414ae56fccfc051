#pragma once

#include <span>
#include <string>
#include <vector>

#include "coll/random.hpp"
#include "fabricprobe/hardware/rails.hpp"
#include "fabricprobe/sweep/site.hpp"

namespace fabricprobe {

/// One adapter of a host, with the rank that probes through it.
using Station = coll::Index<struct StationTag>;
/// Something that can be slow: a station's sending side, its receiving side, or a link between switches.
using Part = coll::Index<struct PartTag>;

/// A transfer from one station to another.
struct Path {
  Station from;
  Station to;
  std::vector<Part> parts;
};

/// What there is to probe, and which probes cross what.
class Terrain {
 public:
  struct StationInfo {
    std::string host;
    std::string adapter;  ///< Empty unless it is known, or the host is probed through several.
    WorldRank rank;
    EndpointId endpoint;
    int group = 0;  ///< Its leaf, if that is known.

    [[nodiscard]] std::string name() const { return adapter.empty() ? host : host + "/" + adapter; }
  };

  /// The adapters that the topology gives the ranks. There must be two hosts or more.
  Terrain(const Site& site, coll::Random& random);
  /// The ports of one rail. It has leaves and routes only if the topology shows which is which.
  Terrain(const Site& site, const std::vector<Attachment>& rail, coll::Random& random);

  /// By leaf and port, or with no topology by name, since neighbours by name tend to share a switch.
  [[nodiscard]] const std::vector<StationInfo>& stations() const { return stations_; }
  [[nodiscard]] int size() const { return static_cast<int>(stations_.size()); }
  /// Whether each pair has one route that is known or assumed. Otherwise paths hold no links.
  [[nodiscard]] bool has_routes() const { return network_ != nullptr; }
  [[nodiscard]] const Network* network() const { return network_; }

  /// Every part that some path crosses is below this.
  [[nodiscard]] int part_count() const { return (2 * size()) + static_cast<int>(crossings_.size()); }
  [[nodiscard]] static Part sender(Station station) { return Part(2 * station); }
  [[nodiscard]] static Part receiver(Station station) { return Part((2 * station) + 1); }
  /// The other side of a station, or the other direction of a cable.
  [[nodiscard]] static Part opposite(Part part) { return Part(static_cast<unsigned>(part) ^ 1U); }
  [[nodiscard]] bool is_link(Part part) const { return part >= 2 * size(); }
  [[nodiscard]] static Station station(Part part) { return Station(part / 2); }
  [[nodiscard]] LinkId link(Part part) const { return LinkId(part - (2 * size())); }
  [[nodiscard]] bool is_used(Part part) const { return !is_link(part) || !crossings_[link(part)].empty(); }

  [[nodiscard]] Path path(Station from, Station to) const;
  /// Some paths that cross a part, in random order. For a station they include near and far partners.
  [[nodiscard]] std::vector<Path> paths_across(Part part, coll::Random& random) const;
  /// Whether two stations are on one leaf, or with no topology, next to each other.
  [[nodiscard]] bool are_near(Station a, Station b) const;

 private:
  /// Any station of a group reaches `to` across the link.
  struct Crossing {
    int group;
    Station to;
  };

  void arrange(const Site& site, coll::Random& random);
  void find_crossings(coll::Random& random);

  const Network* network_ = nullptr;
  bool has_leaves_ = false;
  std::vector<StationInfo> stations_;
  std::vector<std::vector<Station>> groups_;
  std::vector<std::vector<Crossing>> crossings_;  ///< By link: a random few.
};

}  // namespace fabricprobe
