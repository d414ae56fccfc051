#include "fabricprobe/sweep/sampler.hpp"

#include <algorithm>

#include "coll/random.hpp"
#include "fabricprobe/base/error.hpp"

namespace fabricprobe {

bool Sampler::slow() const {
  constexpr double slow_seconds = 0.1;
  return !seconds_.empty() && seconds_.front() > slow_seconds;
}

int Sampler::wanted() const {
  constexpr double seconds_per_point = 0.1;
  constexpr double most = 21;
  if (iterations_) return *iterations_;
  if (seconds_.empty()) return visits_per_point;
  return static_cast<int>(
      std::clamp<double>(seconds_per_point / (seconds_.front() * trial_.batch), visits_per_point, most));
}

Visit Sampler::visit(Cluster& cluster) {
  const int visits_left = std::max(1, visits_per_point - visits_);
  trial_.samples = (wanted() - static_cast<int>(seconds_.size()) + visits_left - 1) / visits_left;
  // The first run opens connections, so it is never timed. Later, a long run has no use for warm caches.
  trial_.warmups = connected_ ? (slow() ? 0 : warmups_) : std::max(1, warmups_);
  trial_.seed = coll::mix(trial_.seed, visits_);
  TrialResult result = cluster.run(trial_);
  receive_seconds_ = std::move(result.receive_seconds);
  connected_ = true;

  // World ranks would mean nothing to a later launch.
  Visit made{.point = trial_.label,
             .batch = result.batch,
             .seconds = result.seconds,
             .transfer_seconds = result.transfer_seconds};
  for (const auto& [rank, count] : result.wrong) {
    made.wrong.emplace_back(std::ranges::find(trial_.members, rank) - trial_.members.begin(), count);
  }
  restore(made);
  return made;
}

void Sampler::restore(const Visit& visit) {
  ++visits_;
  trial_.batch = visit.batch;
  seconds_.insert(seconds_.end(), visit.seconds.begin(), visit.seconds.end());
  std::ranges::copy(visit.transfer_seconds, std::back_inserter(transfer_seconds_));
  for (const auto& [member, count] : visit.wrong) {
    if (member >= trial_.members.size())
      throw InputError("cannot resume: a visit of {} is damaged", visit.point);
    std::size_t& most = wrong_[trial_.members[member]];
    most = std::max(most, count);
  }
}

}  // namespace fabricprobe
