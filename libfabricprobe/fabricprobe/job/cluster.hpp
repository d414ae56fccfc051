#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "coll/executor/program.hpp"
#include "coll/locality.hpp"
#include "fabricprobe/base/cpu.hpp"
#include "fabricprobe/job/devices.hpp"
#include "fabricprobe/journal/point.hpp"

namespace fabricprobe {

using coll::WorldRank;

/// What a rank says of itself at the start.
struct RankInfo {
  std::string host;
  std::string kernel;  ///< The same for all ranks that share memory and processors, even across containers.
  std::vector<int> cpus;  ///< Those it may run on.
  std::size_t machine_memory = 0;
  std::size_t process_memory = 0;
  std::string slurm_address;  ///< Its SLURM_TOPOLOGY_ADDR lines, if they name a switch.
  Cpu cpu;
  int socket = -1;  ///< Unless it is bound to one.
};

/// The MPI library's own collective.
inline constexpr std::string_view native_algorithm = "mpi";
inline constexpr std::string_view nccl_algorithm = "nccl";
/// A control series runs inside another library, and has no schedule that could be predicted.
constexpr bool is_control(std::string_view algorithm) {
  return algorithm == native_algorithm || algorithm == nccl_algorithm;
}
/// What `auto` runs on one node.
inline constexpr std::string_view shared_window_algorithm = "shared-window";

/// Timed runs of one collective on some of the ranks.
struct Trial {
  std::string label;
  std::vector<WorldRank> members;
  coll::Operation operation;
  std::string algorithm;
  coll::Locality locality;  ///< Its routes stay with the director.
  /// Set where the members cannot work the schedule out from the name. Each is then sent its own part.
  std::shared_ptr<const coll::Schedule> schedule;
  coll::Pipelining pipelining;
  coll::Pacing pacing = coll::Pacing::free;
  bool in_place = false;
  bool check = true;
  bool time_flows = false;
  std::uint64_t seed = 0;  ///< Of the data.
  int warmups = 1;
  int samples = 1;
  /// How many runs follow each other within one sample. Zero picks enough to outweigh the barrier before it.
  int batch = 0;
};

struct TrialResult {
  std::vector<double> seconds;  ///< For each sample: the slowest rank's time for one run.
  int batch = 1;
  std::vector<std::pair<WorldRank, std::size_t>> wrong;  ///< The ranks with wrong elements, and how many.
  /// With `time_flows`, by member and then by round.
  std::vector<std::vector<float>> receive_seconds;

  /// Adds the next member's result.
  void merge(TrialResult member) {
    seconds = std::move(member.seconds);
    batch = member.batch;
    std::ranges::move(member.receive_seconds, std::back_inserter(receive_seconds));
    wrong.insert(wrong.end(), member.wrong.begin(), member.wrong.end());
  }
};

/// Transfers that run at once. A rank sends at most one and receives at most one.
struct Probe {
  struct Pair {
    WorldRank from;
    WorldRank to;
  };

  std::string label;
  std::vector<Pair> pairs;
  /// Zero measures latency, as half a small message's round trip. Then no rank may be in two pairs.
  std::size_t bytes = 0;
  int repeats = 1;
};

/// The ranks of a launch, as seen by the one that directs them. Those that a request leaves out sleep.
class Cluster {
 public:
  virtual ~Cluster() = default;

  /// By world rank.
  [[nodiscard]] virtual const std::vector<RankInfo>& ranks() const = 0;

  virtual TrialResult run(const Trial& trial) = 0;
  /// For each pair, its median time in seconds.
  virtual std::vector<double> run(const Probe& probe) = 0;

  /// The answers of the survey's ranks, in their order. A cluster with no hardware to show has none.
  virtual std::vector<SurveyAnswer> survey(const Survey& /*survey*/) { return {}; }
  /// By world rank.
  virtual std::vector<DeviceStatus> open_devices(const DevicePlan& /*device_plan*/) {
    return std::vector<DeviceStatus>(ranks().size());
  }
};

}  // namespace fabricprobe
