#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/topology/assumed_routing.hpp"
#include "fabricprobe/topology/forwarding_tables.hpp"

namespace fabricprobe {

/// The routes that the switches' own tables give. From a switch whose table is missing or empty, a route goes
/// on by the assumed model.
class TableRouting final : public Routing {
 public:
  enum class Outcome : std::uint8_t {
    arrived,
    no_table,  ///< The switch's table is missing from the dump, or empty, or the dump omits the destination.
    no_entry,  ///< The table does not know the destination.
    no_cable,  ///< The table names a port with nothing on it.
    wrong_node,  ///< The table delivers to another adapter.
    loop,
  };

  /// Throws InputError if the tables are of another fabric.
  TableRouting(const Fabric& fabric, ForwardingTables tables, const Notify& notify);

  [[nodiscard]] RoutingModel model() const override { return RoutingModel::tables; }
  [[nodiscard]] std::string label() const override;
  Origin trace(EndpointId from, EndpointId to, Route& route) const override;

  /// Follows the tables alone, as far as they lead.
  Outcome follow(EndpointId from, EndpointId to, Route& route) const;
  /// What went wrong with a route that `follow` could not finish.
  [[nodiscard]] std::string explain(Outcome outcome, EndpointId to, const Route& route) const;

 private:
  void assign_lids(const ForwardingTables& tables);
  void check_same_fabric(std::size_t known_switches, std::size_t all_switches) const;
  void report_gaps(const Notify& notify);
  [[nodiscard]] bool is_unlisted(EndpointId to) const {
    return unlisted_lid_ != 0 && lids_[to] == unlisted_lid_;
  }
  [[nodiscard]] int port_towards(NodeId node, EndpointId to) const;

  const Fabric* fabric_;
  std::string source_;
  std::vector<ForwardingTables::Table> tables_;  ///< By node.
  std::vector<std::vector<LinkId>> by_port_;     ///< By node.
  std::vector<std::size_t> lids_;                ///< By endpoint.
  std::size_t unlisted_lid_;
  AssumedRouting fallback_;
  std::size_t untraceable_pairs_ = 0;
};

}  // namespace fabricprobe
