#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/journal/host.hpp"

namespace fabricprobe {

/// Reads how many bytes cross a port, whoever sends them.
class TrafficMeter {
 public:
  enum Way : std::uint8_t { out, in };

  struct Mark {
    Way way = out;
    std::chrono::steady_clock::time_point time;
    std::map<std::string, double> bytes;  ///< By RDMA port, such as `mlx5_0:1`, and by network interface.
  };

  /// `port` is such as `mlx5_0:1`. If it is empty, the traffic may take any port or interface of the host, as
  /// MPI's does. `sysfs` is as in InventorySource.
  TrafficMeter(const HostInventory& host, const std::string& port, const std::string& sysfs);

  [[nodiscard]] Mark read(Way way) const;
  /// The rate since a mark, at the port that has carried `own_bytes` of the caller's. Empty if no counter has
  /// seen those.
  [[nodiscard]] std::optional<double> gbs_since(const Mark& mark, double own_bytes) const;
  /// By RDMA port, for those that count.
  [[nodiscard]] std::map<std::string, double> read_rdma(Way way) const;

 private:
  std::map<std::string, std::filesystem::path> folders_;  ///< Of the RDMA ports.
  bool any_port_;
  std::string interface_;  ///< The one that shares its cable with the given port, if any.
};

}  // namespace fabricprobe
