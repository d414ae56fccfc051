#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "coll/random.hpp"
#include "fabricprobe/job/probe.hpp"
#include "fabricprobe/judge/evidence.hpp"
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
  std::vector<PartId> parts;
  /// The bundles of cables that it takes out of its leaf or pod and into the other's. Paths that share none
  /// cannot collide, whatever the routes.
  std::vector<int> trunks;
  bool hidden = false;    ///< It crosses cables that are not known one by one.
  bool unplaced = false;  ///< The leaf of an end is unknown, so it may meet any flow between leaves.
  bool sure = false;      ///< Nothing about it is inferred or assumed.

  [[nodiscard]] Ends ends() const { return {from, to}; }
};

/// The parts of a fabric, and which probes cross them. A probe stays on one rail. Nothing that is merely
/// assumed to exist is a part.
class ProbeMap {
 public:
  struct Nic {
    std::string host;
    std::string adapter;  ///< Empty unless it is known.
    coll::WorldRank rank;
    EndpointId endpoint;  ///< Invalid unless the topology shows which it is.
    Known<double> expected_gbs;
    int rail = own_transport;
    /// What it shares with other adapters of its host, such as a PCIe link, in words.
    std::vector<std::string> buses;
    bool near = true;          ///< Its buffers are on its own NUMA node or GPU.
    std::optional<int> cores;  ///< Its rank can keep no more adapters busy than this.
    int group = 0;

    [[nodiscard]] std::string name() const { return adapter.empty() ? host : host + "/" + adapter; }
  };

  struct Component {
    enum class Kind : std::uint8_t {
      adapter,
      cable,
      switch_chip,
      uplinks,
      bus,
      all_adapters,
      all_links,
      all_buses,
      all_switches
    };

    Kind kind = Kind::adapter;
    std::string
        name;  ///< Of an adapter, or of a switch. That of `uplinks` is their switch's, if it is known.
  };

  struct Rail {
    std::string name;  ///< Such as "mlx5_0:1". Empty where MPI picks the adapters.
    NicId first;
    int size = 0;

    [[nodiscard]] auto nics() const {
      return std::views::iota(+first, first + size) |
             std::views::transform([](int nic) { return NicId(nic); });
    }
  };

  /// An adapter is three parts. It may carry its rate one way at a time and still fail to do both at once.
  enum Side : std::uint8_t { sending, receiving, both_ways, sides };

  static constexpr int neighbours =
      2;  ///< So many adapters before and after one are always among its partners.

  using LinkRates = std::function<Known<double>(LinkId)>;

  /// `network` may be null. Each rail must have two hosts or more.
  ProbeMap(const Network* network, std::vector<Nic> nics, LinkRates link_rates, coll::Random& random);

  [[nodiscard]] Knowledge knowledge() const { return knowledge_; }
  [[nodiscard]] bool has_routes() const { return knowledge_ == Knowledge::routes; }
  /// Whether some route was assumed where there is more than one way.
  [[nodiscard]] bool assumes_routes() const { return assumes_routes_; }
  /// Gives up the routes, or else the leaves, since the fabric has contradicted them. The parts are numbered
  /// anew.
  void distrust(const std::string& contradiction);
  /// What has been given up, and why. Empty if nothing.
  [[nodiscard]] const std::string& distrusted() const { return distrusted_; }
  [[nodiscard]] const Network* network() const { return network_; }

  [[nodiscard]] const std::vector<Rail>& rails() const { return rails_; }
  [[nodiscard]] const Rail& rail_of(int nic) const {
    return *std::prev(std::ranges::upper_bound(rails_, NicId(nic), {}, &Rail::first));
  }
  /// Whether the topology has one port for all of a host's rails, whose cables may or may not meet.
  [[nodiscard]] bool merges_rails() const { return merges_rails_; }

  /// By rail, and then by leaf and port, or with no topology by name.
  [[nodiscard]] const std::vector<Nic>& nics() const { return nics_; }
  [[nodiscard]] int size() const { return static_cast<int>(nics_.size()); }
  /// By rail and leaf, and an adapter that the topology lacks is alone. With no topology these are runs of
  /// names, which tend to share a switch: that spares probes some collisions, and is no evidence.
  [[nodiscard]] const std::vector<std::vector<NicId>>& groups() const { return groups_; }

  /// The parts with their expected bandwidths.
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const Component& operator[](ComponentId id) const { return components_[id]; }
  [[nodiscard]] static PartId part(NicId nic, Side side) { return PartId((sides * nic) + side); }
  [[nodiscard]] bool is_nic(PartId part) const { return part < sides * size(); }
  [[nodiscard]] static NicId nic(PartId part) { return NicId(part / sides); }
  [[nodiscard]] static Side side(PartId part) { return static_cast<Side>(part % sides); }
  /// Invalid unless the part is a link between switches.
  [[nodiscard]] LinkId link(PartId part) const { return links_[part]; }
  /// An adapter or a link, as a user knows it.
  [[nodiscard]] std::string name(PartId part) const;
  /// "n001>n005".
  [[nodiscard]] std::string name(Ends ends) const;

  [[nodiscard]] Path path(Ends ends) const;
  /// The switches and the hosts' buses that a path draws on.
  [[nodiscard]] std::vector<PartId> shared_parts(const Path& path) const;
  [[nodiscard]] bool is_shared(PartId part) const { return layout_.parts[part].role == Part::Role::shared; }
  /// The parts whose flows all draw on a shared part.
  [[nodiscard]] const std::vector<PartId>& ports_of(PartId shared) const { return ports_of_.at(shared); }
  /// There and back. The lower adapter comes first.
  [[nodiscard]] Path round_trip(Ends ends) const;
  /// A random sample of the pairs whose path crosses a part. For an adapter it has near and far partners.
  [[nodiscard]] std::vector<Ends> pairs_across(PartId part, coll::Random& random) const;

 private:
  /// Any adapter of a group reaches `to` across the link.
  struct Crossing {
    int group;
    NicId to;
  };
  class LayoutBuilder;

  [[nodiscard]] bool is_placed(NicId nic) const { return ancestry_[nics_[nic].group].front() >= 0; }
  void find_rails();
  void find_groups();
  void find_crossings(coll::Random& random);
  void lay_out();
  [[nodiscard]] bool follow_route(Path& path) const;

  const Network* network_;
  LinkRates link_rates_;
  Knowledge knowledge_ = Knowledge::nothing;
  bool assumes_routes_ = false;
  std::string distrusted_;
  std::vector<Nic> nics_;
  std::vector<Rail> rails_;
  bool merges_rails_ = false;
  std::vector<std::vector<NicId>> groups_;
  /// By group: its leaf, and the leaf's first parent at each level. A group with no known leaf has a negative
  /// number.
  std::vector<std::vector<int>> ancestry_;
  std::map<LinkId, std::vector<Crossing>> crossings_;  ///< A random few for each link that a route crosses.

  Layout layout_;
  std::vector<Component> components_;
  std::vector<LinkId> links_;         ///< By part.
  std::vector<PartId> part_of_link_;  ///< By link.
  std::map<int, PartId> part_of_trunk_;
  std::vector<std::vector<PartId>> shared_by_;  ///< By adapter side or link.
  std::map<PartId, std::vector<PartId>> ports_of_;
};

}  // namespace fabricprobe
