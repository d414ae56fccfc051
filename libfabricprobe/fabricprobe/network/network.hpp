#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/fabric/fabric.hpp"
#include "fabricprobe/routing/routing.hpp"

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
  [[nodiscard]] double host_gbs() const { return host_.gbs; }
  [[nodiscard]] double link_gbs() const { return link_.gbs; }
  [[nodiscard]] double latency_seconds() const { return latency_us() * 1e-6; }
  [[nodiscard]] double latency_us() const {
    return stated_.latency_us.value_or(measured_.latency_us.value_or(0));
  }

  /// Takes measured figures for whatever the user did not state.
  void calibrate(const Rates& measured);

  /// "host 3.15 GB/s (stated), switch links 4 GB/s (the cables' data rate), no latency".
  [[nodiscard]] std::string describe_rates() const;

 private:
  /// The rate of the usual cable of one kind, and how it is known.
  struct Usual {
    double gbs = 0;
    const char* origin = "";
  };

  void assign_capacities();

  std::unique_ptr<const Fabric> fabric_;
  std::unique_ptr<const Routing> routing_;
  Rates stated_;
  Rates measured_;
  Usual host_;
  Usual link_;
  std::vector<double> capacities_;
};

}  // namespace fabricprobe
