#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "fabricprobe/topology/fabric.hpp"

namespace fabricprobe {

/// By link, the share of its rate that is left. Empty if all are whole.
using Health = std::vector<float>;

/// The links between switches, and the shortest ways over them to each leaf. Large predictions do little but
/// walk it, so it is packed closely. Threads may share it.
class SwitchGraph {
 public:
  struct Edge {
    LinkId link;
    NodeId to;
  };
  /// In a folded graph, the links that one stands for.
  struct Bundle {
    int leaving = 1;   ///< How many leave one switch.
    int arriving = 1;  ///< How many arrive at one.
  };

 private:
  /// The ways to the neighbours of a set of twins, which all leaves of a pod share.
  struct Approaches {
    enum class Among : std::uint8_t { edges, arrivals, gathered };
    struct Run {
      std::uint32_t first = 0;
      std::uint32_t count : 24 = 0;
      Among among : 8 = Among::edges;
    };
    std::once_flag finding;
    std::atomic<bool> found = false;
    std::vector<Run> runs;       ///< By switch.
    std::vector<Edge> gathered;  ///< Those that are no run of a switch's edges.
  };

 public:
  /// The shortest ways to one leaf.
  class Ways {
   public:
    /// The edges that lead closer, from another switch. None if no way does.
    [[nodiscard]] std::span<const Edge> from(NodeId node) const {
      const Approaches::Run run = runs_[node];
      return {lists_.at(static_cast<std::size_t>(run.among)) + run.first, run.count};
    }

   private:
    friend class SwitchGraph;
    const Approaches::Run* runs_ = nullptr;
    std::array<const Edge*, 3> lists_{};
  };

  /// Without the links that have no health left.
  SwitchGraph(const Fabric& fabric, const Health& health);

  /// The same with one switch for all that no leaf can tell apart, such as the spines of a pod, and one link
  /// for all between two such sets. Traffic that is split evenly loads all of those alike. `stand_ins` gets
  /// the link that stands for each.
  [[nodiscard]] SwitchGraph folded(const Fabric& fabric, const Health& health,
                                   std::vector<LinkId>& stand_ins) const;

  [[nodiscard]] std::size_t switches() const { return twins_.size(); }
  /// By peer, and then by port.
  [[nodiscard]] std::span<const Edge> edges(NodeId from) const {
    return {edges_.data() + starts_[from], edges_.data() + starts_[from + 1]};
  }
  [[nodiscard]] Bundle bundle(LinkId link) const { return bundles_.empty() ? Bundle() : bundles_[link]; }
  [[nodiscard]] Ways towards(NodeId leaf) const;
  /// The first switch whose edges lead to the same peers.
  [[nodiscard]] NodeId twin(NodeId node) const { return twins_[node]; }

 private:
  SwitchGraph(const std::vector<std::vector<Edge>>& edges, std::vector<Bundle> bundles);
  void find_approaches(NodeId leaf, Approaches& approaches) const;

  std::vector<std::uint32_t> starts_;  ///< By switch. Those come first among a fabric's nodes.
  std::vector<Edge> edges_;
  std::vector<Edge> arrivals_;   ///< In the place of each switch's edges, those that come back.
  std::vector<Bundle> bundles_;  ///< By link, if it is folded.
  std::vector<NodeId> twins_;
  mutable std::vector<Approaches> approaches_;  ///< By twin, filled on demand.
};

}  // namespace fabricprobe
