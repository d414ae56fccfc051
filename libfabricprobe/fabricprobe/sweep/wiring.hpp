#pragma once

#include <map>
#include <vector>

#include "fabricprobe/results/record.hpp"
#include "fabricprobe/sweep/site.hpp"

namespace fabricprobe {

/// The part of a fabric that a job can use: the leaves of its hosts, and every switch above or beside them.
/// With it in the journal, a report needs no topology file.
class Wiring {
 public:
  /// The site must have a topology.
  explicit Wiring(const Site& site);

  [[nodiscard]] Record record() const;

  /// Sets the record's `up` and `down`: what `figure` gives for each direction of each cable.
  template <typename Figure>
  void add_by_cable(Record& record, const Figure& figure) const {
    Record up = Record::array();
    Record down = Record::array();
    for (const LinkId cable : cables_) {
      up.push_back(figure(cable));
      down.push_back(figure(reverse(cable)));
    }
    record.update({{"up", up}, {"down", down}});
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
