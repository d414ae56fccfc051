#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "fabricprobe/topology/fabric.hpp"

namespace fabricprobe {

/// By link, the share of its rate that is left. Empty if all are whole.
using Health = std::vector<float>;

/// The links between switches, and the shortest ways over them to each leaf. Threads may share it.
class SwitchGraph {
 public:
  /// A link, which in a folded graph stands for several.
  struct Edge {
    LinkId link;
    NodeId to;
    int leaving = 1;   ///< How many leave one switch.
    int arriving = 1;  ///< How many arrive at one.
  };

  /// Without the links that have no health left.
  SwitchGraph(const Fabric& fabric, const Health& health);

  /// The same with one switch for all that no leaf can tell apart, such as the spines of a pod, and one link
  /// for all between two such sets. Traffic that is split evenly loads all of those alike. `stand_ins` gets
  /// the link that stands for each.
  [[nodiscard]] SwitchGraph folded(const Fabric& fabric, const Health& health,
                                   std::vector<LinkId>& stand_ins) const;

  [[nodiscard]] std::size_t switches() const { return edges_.size(); }
  /// By peer, and then by port.
  [[nodiscard]] std::span<const Edge> edges(NodeId from) const { return edges_[from]; }
  /// Those that lead closer to a leaf, from another switch. None if no way does.
  [[nodiscard]] std::span<const Edge> towards(NodeId leaf, NodeId from) const;
  /// The first switch whose edges lead to the same peers.
  [[nodiscard]] NodeId twin(NodeId node) const { return twins_[node]; }

 private:
  /// The ways to the neighbours of a set of twins. All leaves of a pod share them.
  struct Approaches {
    std::once_flag found;
    std::vector<bool> arrived;                ///< By switch.
    std::vector<std::span<const Edge>> ways;  ///< Likewise.
    std::deque<std::vector<Edge>> gathered;   ///< Those that are no run of a switch's edges.
  };

  explicit SwitchGraph(std::vector<std::vector<Edge>> edges);
  void find_approaches(NodeId leaf, Approaches& approaches) const;

  std::vector<std::vector<Edge>> edges_;  ///< Switches come first among a fabric's nodes.
  std::vector<NodeId> twins_;
  mutable std::vector<Approaches> approaches_;  ///< By twin, filled on demand.
};

}  // namespace fabricprobe
