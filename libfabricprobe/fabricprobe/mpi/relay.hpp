#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>

#include "fabricprobe/mpi/wire.hpp"

namespace fabricprobe {

/// The Cluster that rank 0's director thread sees. It hands each command to the thread that speaks MPI, which
/// thus stays free to answer the watchdog while the director searches or predicts.
class Relay final : public Cluster {
 public:
  using Parts = std::vector<std::vector<std::int32_t>>;
  struct Errand {
    Command command;
    Parts parts;                               ///< Of a trial's schedule, by world rank.
    std::promise<std::vector<Bytes>> replies;  ///< By world rank.
  };

  explicit Relay(std::vector<RankInfo> ranks) : ranks_(std::move(ranks)) {}

  // For the director.
  [[nodiscard]] const std::vector<RankInfo>& ranks() const override { return ranks_; }
  TrialResult run(const Trial& trial) override;
  std::vector<double> run(const Probe& probe) override;
  std::vector<Record> survey(const Survey& survey) override;
  std::vector<Outfit> equip(const Equipment& equipment) override;
  void finish(ExitStatus status) { post(status); }

  /// For the MPI thread. Empty if none came within `patience`.
  std::optional<Errand> take(coll::Seconds patience);

 private:
  std::future<std::vector<Bytes>> post(Command command, Parts parts = {});

  std::vector<RankInfo> ranks_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::optional<Errand> errand_;
};

}  // namespace fabricprobe
