#pragma once

#include <map>
#include <vector>

#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/journal/entry.hpp"

namespace fabricprobe {

/// The part of a fabric that a job can use: the leaves of its hosts, and every switch above or beside them.
/// With it in the journal, a report needs no topology file.
class FabricView {
 public:
  FabricView(const Fabric& fabric, const std::vector<std::string>& hosts);
  /// The allocation must have a topology.
  explicit FabricView(const Allocation& allocation)
      : FabricView(allocation.required_network().fabric(), allocation.pool()) {}

  [[nodiscard]] Cabling cabling() const;

  /// What `figure` gives for each of the cabling's cables, upwards and downwards.
  template <typename Read>
  [[nodiscard]] auto by_cable(const Read& figure) const {
    std::vector<decltype(figure(LinkId()))> up;
    auto down = up;
    for (const LinkId cable : cables_) {
      up.push_back(figure(cable));
      down.push_back(figure(reverse(cable)));
    }
    return std::pair(up, down);
  }

 private:
  void add(NodeId node);

  const Fabric* fabric_;
  std::map<EndpointId, std::string> hosts_;  ///< As the pool spells them.
  std::vector<NodeId> switches_;
  std::map<NodeId, std::size_t> places_;  ///< In `switches_`.
  std::vector<LinkId> cables_;            ///< From their lower ends.
};

}  // namespace fabricprobe
