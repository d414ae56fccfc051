#include "fabricprobe/isolate/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/journal/run.hpp"

namespace fabricprobe {

Evidence::Evidence(const ProbeMap& map, std::deque<Reading> screening)
    : map_(&map),
      observations_(std::move(screening)),
      noise_(learn_what_is_normal()),
      blame_(map.part_count(), noise_) {
  std::ranges::for_each(observations_, [&](const Reading& seen) { weigh(seen); });
}

// Unforeseen collisions may slow most paths, but seldom all of an adapter's. So the standard is the median
// adapter's best, and what is normal is the middle of the paths that come near it.
double Evidence::learn_what_is_normal() {
  constexpr double near = 0.7;
  constexpr double least_noise = 0.02;
  constexpr double deviations_per_mad = 1.4826;
  std::map<NicId, double> best;
  for (const Reading& seen : observations_) best[seen.path.to] = std::max(best[seen.path.to], seen.gbs);
  std::vector<double> bests;
  for (const auto& [nic, gbs] : best) bests.push_back(gbs);
  const double standard = quantile(bests, bests.size() < 8 ? 1 : 0.5);

  const Network* network = map_->network();
  const double crossing =
      network == nullptr
          ? 1
          : std::min(1.0, network->link_gbs().value / std::min(standard, network->host_gbs().value));
  std::map<std::size_t, std::vector<double>> healthy;
  std::vector<double> all;
  for (const Reading& seen : observations_) {
    const double limit = seen.path.parts.size() > 2 ? crossing : 1;
    if (seen.gbs < near * standard * limit) continue;
    healthy[seen.path.parts.size()].push_back(seen.gbs);
    all.push_back(seen.gbs / limit);
  }
  // A few paths of one length could all be slow together, and then make a poor standard.
  constexpr std::size_t enough = 24;
  const double overall = quantile(all, all.size() < enough ? 0.75 : 0.5);
  std::vector<double> deviations;
  for (const Reading& seen : observations_) {
    const std::size_t length = seen.path.parts.size();
    if (!usual_.contains(length))
      usual_[length] =
          healthy[length].size() >= enough ? median(healthy[length]) : overall * (length > 2 ? crossing : 1);
    if (seen.gbs >= near * usual_[length])
      deviations.push_back(std::abs(std::log(seen.gbs / usual_[length])));
  }
  return std::max(least_noise, deviations_per_mad * median(deviations));
}

double Evidence::expected_gbs(const Path& path) const {
  const auto known = usual_.find(path.parts.size());
  return known == usual_.end() ? usual_.rbegin()->second : known->second;
}

void Evidence::weigh(const Reading& seen) {
  blame_.add({seen.path.parts, std::log(seen.gbs / expected_gbs(seen.path)), seen.alone,
              !seen.alone && !map_->has_routes()});
}

void Evidence::add(Reading retest) {
  weigh(observations_.emplace_back(std::move(retest)));
}

std::vector<Part> Evidence::hidden_by(const std::vector<Part>& suspects) const {
  constexpr long clearing_paths = 2;
  std::vector<bool> tainted(observations_.size());
  std::set<Part> touched;
  for (const Part suspect : suspects) {
    for (const std::size_t i : blame_.paths_across(suspect)) {
      tainted[i] = true;
      if (!observations_[i].alone)
        touched.insert(observations_[i].path.parts.begin(), observations_[i].path.parts.end());
    }
  }
  std::vector<Part> hidden;
  std::ranges::copy_if(touched, std::back_inserter(hidden), [&](Part part) {
    const auto clean =
        std::ranges::count_if(blame_.paths_across(part), [&](std::size_t i) { return !tainted[i]; });
    const auto retests = std::ranges::count_if(blame_.paths_across(part),
                                               [&](std::size_t i) { return observations_[i].alone; });
    return clean < clearing_paths && retests < clearing_paths && std::ranges::count(suspects, part) == 0;
  });
  return hidden;
}

std::vector<const Path*> Evidence::slow_or_retested() const {
  std::vector<const Path*> paths;
  for (std::size_t i = 0; i < observations_.size(); ++i) {
    if (observations_[i].alone || blame_.paths()[i].level < Blame::bad_level)
      paths.push_back(&observations_[i].path);
  }
  return paths;
}

}  // namespace fabricprobe
