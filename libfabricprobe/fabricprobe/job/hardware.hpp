#pragma once

#include "fabricprobe/inventory/counters.hpp"
#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/job/rails.hpp"
#include "fabricprobe/journal/point.hpp"

namespace fabricprobe {

/// The director's side of the ranks' devices: it learns what each host has, and gives each rank its own.
class Hardware {
 public:
  /// Throws InputError if a host lacks what is asked for.
  Hardware(HardwareRequest request, bool nccl, const Allocation& allocation, Cluster& cluster);

  /// Those of the pool, with their ranks' bindings.
  [[nodiscard]] const std::vector<HostInventory>& hosts() const { return hosts_; }
  /// Of each host that has any.
  [[nodiscard]] std::vector<CounterSnapshot> read_counters() const;

  [[nodiscard]] DataPath data_path() const;
  /// Fills in the point's `transport`, `memory` and `path`.
  void label(Point& point, const Trial& trial) const;
  /// Throws InputError unless each rank can lock `bytes`, and has them on its GPU. `what` names the need.
  void check_room(double bytes, const std::string& what) const;

  /// Empty unless the transport is verbs.
  [[nodiscard]] const std::vector<std::vector<Attachment>>& rails() const { return rails_; }
  /// Moves the rail's ranks to its ports. Throws InputError.
  void switch_to(const std::vector<Attachment>& rail);

 private:
  [[nodiscard]] std::vector<WorldRank> first_ranks() const;
  void assign_gpus(const std::vector<WorldRank>& members);
  void assign_adapters();
  void open_devices();
  void choose_gpu_path(const std::vector<WorldRank>& members);

  HardwareRequest request_;
  const Allocation* allocation_;
  Cluster* cluster_;
  std::vector<HostInventory> hosts_;
  std::vector<std::vector<Attachment>> rails_;
  DevicePlan device_plan_;
  std::vector<DeviceStatus> statuses_;  ///< By world rank.
};

}  // namespace fabricprobe
