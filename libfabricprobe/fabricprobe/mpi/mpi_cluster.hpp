#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>

#include "fabricprobe/mpi/wire.hpp"

namespace fabricprobe {

/// What a muster found.
struct Roll {
  std::vector<RankInfo> ranks;
  std::string complaint;  ///< The first, with its rank.
  bool fatal = false;
  std::vector<Probe::Pair> awaited;
};

/// The Cluster that the director's thread sees. It hands each command to the thread that speaks MPI, which
/// thus stays in touch with the other ranks while the director searches or predicts.
class MpiCluster final : public Cluster {
 public:
  struct Task {
    Parcels parcels;
    /// The ranks' replies, or the muster that cancelled the command.
    std::promise<std::variant<Parcels, Roll>> outcome;
  };

  MpiCluster(std::vector<RankInfo> ranks, std::optional<Stall> takeover);

  // For the director.
  [[nodiscard]] const std::vector<RankInfo>& ranks() const override { return ranks_; }
  [[nodiscard]] std::optional<Stall> takeover() const override { return takeover_; }
  TrialResult run(const Trial& trial) override;
  std::vector<PairResult> run(const Probe& probe) override;
  std::vector<Probe::Pair> greet(const Greetings& greetings) override;
  std::vector<SurveyAnswer> survey(const Survey& survey) override;
  std::vector<DeviceStatus> open_devices(const DevicePlan& device_plan) override;
  void finish(ExitStatus status);

  /// For the MPI thread. Empty if none came within `patience`.
  std::optional<Task> take(coll::Seconds patience);

 private:
  std::future<std::variant<Parcels, Roll>> post(const Command& command, Parcels parts = {});
  /// Empty if a muster cancelled it. Throws RunError.
  std::optional<Parcels> attempt(const Command& command, Parcels parts = {});
  Parcels insist(const Command& command, const Parcels& parts = {});

  std::vector<RankInfo> ranks_;
  std::optional<Stall> takeover_;
  DevicePlan device_plan_;
  std::string complaint_;
  std::vector<Probe::Pair> awaited_;
  int musters_ = 0;
  bool abandoned_ = false;

  std::mutex mutex_;
  std::condition_variable posted_;
  std::optional<Task> task_;
};

}  // namespace fabricprobe
