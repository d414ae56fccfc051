#pragma once

#include <memory>

#include "coll/transport/mpi.hpp"
#include "fabricprobe/mpi/rail_worker.hpp"
#include "fabricprobe/mpi/wire.hpp"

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
  /// The probe has only this rank's pairs. Its rails all run at once.
  RailReplies run(const Probe& probe, int tag);
  /// The pairs in which this rank heard no greeting.
  Unheard run(const Greetings& greetings, int tag);

  /// For all ranks, when a command has been cancelled: drops what is in flight, and every connection.
  void start_afresh();

 private:
  struct Assembly;

  [[nodiscard]] Assembly& assembly() const;
  const HostInventory& inventory();
  std::vector<RailStatus> open_rails(const DevicePlan& device_plan);
  /// Waits for another thread, and meanwhile stays in touch with the other ranks.
  template <typename Result>
  Result await(std::future<Result> result, coll::Seconds limit);

  std::string host_;
  coll::Patience patience_;
  coll::WaitObserver* listener_;  ///< Is given turns while other threads work. It may be null.
  coll::MpiTransport mpi_;
  std::optional<HostInventory> inventory_;
  std::unique_ptr<Assembly> assembly_;
  std::mutex mpi_mutex_;
  std::map<int, RailWorker> rails_;  ///< By number.
  bool spoilt_ =
      false;  ///< MPI may yet write to the assembly's buffers, since it cannot withdraw a large transfer.
};

}  // namespace fabricprobe
