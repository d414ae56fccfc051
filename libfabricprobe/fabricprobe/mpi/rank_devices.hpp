#pragma once

#include <memory>

#include "coll/transport/mpi.hpp"
#include "fabricprobe/job/bench.hpp"

namespace fabricprobe {

/// One rank's devices, and the bench that measures with them. It starts with MPI and host memory.
class RankDevices {
 public:
  RankDevices(std::string host, const coll::Patience& patience);
  RankDevices(const RankDevices&) = delete;
  RankDevices& operator=(const RankDevices&) = delete;
  ~RankDevices();

  SurveyAnswer answer(const Survey& survey);
  /// Sends nothing, so one rank's refusal holds up no other.
  DeviceStatus open_devices(const DevicePlan& device_plan);

  /// The result is empty unless this rank is a member. `tag` is for what goes through MPI.
  TrialResult run(const Trial& trial, int tag);
  ProbeReply run(const Probe& probe, int tag);

  /// For all ranks, when a command has been cancelled: drops what is in flight, and every connection.
  void start_afresh();

 private:
  struct Assembly;

  [[nodiscard]] Assembly& assembly() const;

  std::string host_;
  coll::Patience patience_;
  coll::MpiTransport mpi_;
  std::optional<HostInventory> inventory_;
  std::unique_ptr<Assembly> assembly_;
  bool spoilt_ =
      false;  ///< MPI may yet write to the assembly's buffers, since it cannot withdraw a large transfer.
};

}  // namespace fabricprobe
