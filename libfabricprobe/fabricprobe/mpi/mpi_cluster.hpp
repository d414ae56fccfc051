#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>

#include "fabricprobe/mpi/wire.hpp"

namespace fabricprobe {

/// The Cluster that rank 0's director thread sees. It hands each command to the thread that speaks MPI, which
/// thus stays free to answer the watchdog while the director searches or predicts.
class MpiCluster final : public Cluster {
 public:
  using Parts = std::vector<std::vector<std::int32_t>>;
  struct Task {
    Command command;
    Parts parts;                               ///< Of a trial's schedule, by world rank.
    std::promise<std::vector<Bytes>> replies;  ///< By world rank.
  };

  explicit MpiCluster(std::vector<RankInfo> ranks) : ranks_(std::move(ranks)) {}

  // For the director.
  [[nodiscard]] const std::vector<RankInfo>& ranks() const override { return ranks_; }
  TrialResult run(const Trial& trial) override;
  std::vector<double> run(const Probe& probe) override;
  std::vector<SurveyAnswer> survey(const Survey& survey) override;
  std::vector<DeviceStatus> open_devices(const DevicePlan& device_plan) override;
  void finish(ExitStatus status) { post(status); }

  /// For the MPI thread. Empty if none came within `patience`.
  std::optional<Task> take(coll::Seconds patience);

 private:
  std::future<std::vector<Bytes>> post(Command command, Parts parts = {});

  std::vector<RankInfo> ranks_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::optional<Task> task_;
};

}  // namespace fabricprobe
