#include "fabricprobe/predict/waiting.hpp"

#include <algorithm>
#include <numeric>

namespace fabricprobe {

TimedRound::TimedRound(const RoundLoad& load) : work(load.flows().work) {
  transfers.reserve(load.flows().flows.size());
  for (const Flow& flow : load.flows().flows)
    transfers.push_back({flow.from, flow.to, static_cast<float>(flow.delay + load.seconds(flow))});
}

void Waiting::run(const TimedRound& round) {
  before_ = ready_;
  for (const auto& [from, to, seconds] : round.transfers) {
    const double end = std::max(before_[from], before_[to]) + seconds;
    ready_[from] = std::max(ready_[from], end);
    ready_[to] = std::max(ready_[to], end);
  }
  for (const Work& work : round.work)
    ready_[work.rank] = before_[work.rank] +
                        costs_->together(ready_[work.rank] - before_[work.rank], work.during) + work.after;
}

double Waiting::mean() const {
  return std::reduce(ready_.begin(), ready_.end()) / static_cast<double>(ready_.size());
}

double Waiting::last() const {
  return std::ranges::max(ready_);
}

}  // namespace fabricprobe
