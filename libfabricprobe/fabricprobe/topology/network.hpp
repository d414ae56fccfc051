#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/topology/fabric.hpp"
#include "fabricprobe/topology/routing.hpp"

namespace fabricprobe {

/// What the user or a measurement says the fabric carries. A rate holds for the usual cable of its kind: a
/// slower cable keeps its own.
struct Rates {
  std::optional<double> host_gbs;  ///< Through one adapter, in each direction.
  std::optional<double> link_gbs;  ///< Between two switches.
  std::optional<double> latency_us;
};

/// All that a prediction needs: cables, routes and rates.
class Network {
 public:
  /// For cables whose rate nothing states: 100 Gbit/s.
  static constexpr double fallback_gbs = 12.5;

  Network(std::unique_ptr<const Fabric> fabric, std::unique_ptr<const Routing> routing, const Rates& rates);

  [[nodiscard]] const Fabric& fabric() const { return *fabric_; }
  [[nodiscard]] const Routing& routing() const { return *routing_; }

  /// Bytes per second.
  [[nodiscard]] double capacity(LinkId link) const { return capacities_[link]; }
  /// Of the usual adapter and the usual cable between switches, in GB/s.
  [[nodiscard]] const Known<double>& host_gbs() const { return host_; }
  [[nodiscard]] const Known<double>& link_gbs() const { return link_; }
  [[nodiscard]] const Known<double>& latency_us() const { return latency_; }
  [[nodiscard]] double latency_seconds() const { return latency_.value * 1e-6; }

  /// How many a leaf has, where the source does not say. If that is assumed, they are enough not to block.
  [[nodiscard]] const Known<int>& uplinks() const { return uplinks_; }
  /// For a source that does not say. It invalidates all references into the network.
  void set_uplinks(const Known<int>& uplinks);

  /// Takes measured figures for whatever the user did not state.
  void calibrate(const Rates& measured);

  /// "host 3.15 GB/s (stated), switch links 4 GB/s (the cables' data rate), no latency".
  [[nodiscard]] std::string describe_rates() const;

 private:
  void assign_capacities();

  std::unique_ptr<const Fabric> fabric_;
  std::unique_ptr<const Routing> routing_;
  Rates stated_;
  Rates measured_;
  Known<double> host_;
  Known<double> link_;
  Known<double> latency_;
  Known<int> uplinks_;
  std::vector<double> capacities_;
};

/// A host's first endpoint, or the one meant by `host/adapter` or `host adapter`. Throws InputError.
EndpointId find_endpoint(const Fabric& fabric, const std::string& name);

/// The links that leave a switch, as ibtracert shows them. With tables, nothing is assumed: a table that is
/// missing throws InputError, and one that misleads throws FaultError.
Route look_up_route(const Network& network, EndpointId from, EndpointId to);

}  // namespace fabricprobe
