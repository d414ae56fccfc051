#include "fabricprobe/mpi/mpi_cluster.hpp"

#include <utility>

#include "coll/stored_schedule.hpp"

namespace fabricprobe {

std::future<std::vector<Bytes>> MpiCluster::post(Command command, Parts parts) {
  const std::scoped_lock lock(mutex_);
  posted_.notify_one();
  return task_.emplace(Task{std::move(command), std::move(parts)}).replies.get_future();
}

std::optional<MpiCluster::Task> MpiCluster::take(coll::Seconds patience) {
  std::unique_lock lock(mutex_);
  posted_.wait_for(lock, patience, [&] { return task_.has_value(); });
  return std::exchange(task_, std::nullopt);
}

TrialResult MpiCluster::run(const Trial& trial) {
  Parts parts(ranks_.size());
  for (const coll::Rank rank : coll::ids<coll::Rank>(trial.members)) {
    if (trial.schedule) parts[trial.members[rank]] = coll::pack_part(*trial.schedule, rank);
  }
  const std::vector<Bytes> replies = post(trial, std::move(parts)).get();
  TrialResult result;
  for (const WorldRank member : trial.members) result.merge(decode<TrialResult>(replies[member]));
  return result;
}

std::vector<double> MpiCluster::run(const Probe& probe) {
  const std::vector<Bytes> replies = post(probe).get();
  std::vector<double> seconds;
  seconds.reserve(probe.pairs.size());
  for (const Probe::Pair& pair : probe.pairs)
    seconds.push_back(decode<std::optional<double>>(replies[pair.to]).value());
  return seconds;
}

std::vector<SurveyAnswer> MpiCluster::survey(const Survey& survey) {
  const std::vector<Bytes> replies = post(survey).get();
  std::vector<SurveyAnswer> answers;
  for (const WorldRank rank : survey.ranks) answers.push_back(decode<SurveyAnswer>(replies[rank]));
  return answers;
}

std::vector<DeviceStatus> MpiCluster::open_devices(const DevicePlan& device_plan) {
  std::vector<DeviceStatus> statuses;
  for (const Bytes& reply : post(device_plan).get()) statuses.push_back(decode<DeviceStatus>(reply));
  return statuses;
}

}  // namespace fabricprobe
