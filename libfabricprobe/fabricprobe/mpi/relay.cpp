#include "fabricprobe/mpi/relay.hpp"

#include <utility>

#include "coll/stored_schedule.hpp"

namespace fabricprobe {

std::future<std::vector<Bytes>> Relay::post(Command command, Parts parts) {
  const std::scoped_lock lock(mutex_);
  posted_.notify_one();
  return errand_.emplace(Errand{std::move(command), std::move(parts)}).replies.get_future();
}

std::optional<Relay::Errand> Relay::take(coll::Seconds patience) {
  std::unique_lock lock(mutex_);
  posted_.wait_for(lock, patience, [&] { return errand_.has_value(); });
  return std::exchange(errand_, std::nullopt);
}

TrialResult Relay::run(const Trial& trial) {
  Parts parts(ranks_.size());
  for (const coll::Rank rank : coll::ids<coll::Rank>(trial.members)) {
    if (trial.schedule) parts[trial.members[rank]] = coll::pack_part(*trial.schedule, rank);
  }
  const std::vector<Bytes> replies = post(trial, std::move(parts)).get();
  TrialResult result;
  for (const WorldRank member : trial.members) result.merge(decode<TrialResult>(replies[member]));
  return result;
}

std::vector<double> Relay::run(const Probe& probe) {
  const std::vector<Bytes> replies = post(probe).get();
  std::vector<double> seconds;
  seconds.reserve(probe.pairs.size());
  for (const Probe::Pair& pair : probe.pairs)
    seconds.push_back(decode<std::optional<double>>(replies[pair.to]).value());
  return seconds;
}

std::vector<Record> Relay::survey(const Survey& survey) {
  const std::vector<Bytes> replies = post(survey).get();
  std::vector<Record> answers;
  for (const WorldRank rank : survey.ranks)
    answers.push_back(Record::parse(decode<std::string>(replies[rank])));
  return answers;
}

std::vector<Outfit> Relay::equip(const Equipment& equipment) {
  std::vector<Outfit> outfits;
  for (const Bytes& reply : post(equipment).get()) outfits.push_back(decode<Outfit>(reply));
  return outfits;
}

}  // namespace fabricprobe
