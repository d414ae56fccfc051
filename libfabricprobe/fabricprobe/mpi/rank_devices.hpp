#pragma once

#include <memory>

#include "coll/transport/mpi.hpp"
#include "fabricprobe/job/cluster.hpp"

namespace fabricprobe {

/// One rank's devices, and the bench that measures with them. It starts with MPI and host memory.
class RankDevices {
 public:
  /// Collective over MPI_COMM_WORLD.
  RankDevices(std::string host, const coll::Patience& patience);
  RankDevices(const RankDevices&) = delete;
  RankDevices& operator=(const RankDevices&) = delete;
  ~RankDevices();

  SurveyAnswer answer(Survey::Topic topic);
  /// Sends nothing, so one rank's refusal holds up no other.
  DeviceStatus open_devices(const DevicePlan& device_plan);

  /// Empty unless this rank is a member.
  std::optional<TrialResult> run(const Trial& trial);
  std::optional<double> run(const Probe& probe);

 private:
  struct Assembly;

  std::string host_;
  coll::Patience patience_;
  coll::MpiTransport mpi_;
  std::optional<HostInventory> inventory_;
  std::unique_ptr<Assembly> assembly_;
};

}  // namespace fabricprobe
