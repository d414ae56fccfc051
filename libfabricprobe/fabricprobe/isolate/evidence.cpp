#include "fabricprobe/isolate/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "fabricprobe/measure/statistics.hpp"

namespace fabricprobe {
namespace {

// The odds set a path that has lost a fifth against one that has lost nothing. Halfway between, at a tenth,
// they are even.
const double fault_depth = -std::log(0.8);
// No single path decides anything. Interference can only slow a path, so a fast one is trusted more.
constexpr double most_against = 4;
constexpr double most_for = 6;
// What retests alone must add up to: at least four slow ones.
constexpr double conviction = 3.5 * most_against;

}  // namespace

Evidence::Evidence(const Terrain& terrain, std::deque<Reading> screening)
    : terrain_(&terrain), observations_(std::move(screening)), crossed_(terrain.part_count()) {
  learn_what_is_normal();
  for (std::size_t i = 0; i < observations_.size(); ++i) index(i);
}

// Unforeseen collisions may slow most paths, but seldom all of a station's. So the standard is the median
// station's best, and what is normal is the middle of the paths that come near it.
void Evidence::learn_what_is_normal() {
  constexpr double near = 0.7;
  constexpr double least_noise = 0.02;
  constexpr double deviations_per_mad = 1.4826;
  std::map<Station, double> best;
  for (const Reading& seen : observations_) best[seen.path.to] = std::max(best[seen.path.to], seen.gbs);
  std::vector<double> bests;
  for (const auto& [station, gbs] : best) bests.push_back(gbs);
  const double standard = quantile(bests, bests.size() < 8 ? 1 : 0.5);

  const Network* network = terrain_->network();
  const double crossing =
      network == nullptr ? 1 : std::min(1.0, network->link_gbs() / std::min(standard, network->host_gbs()));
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
  noise_ = std::max(least_noise, deviations_per_mad * median(deviations));
}

double Evidence::expected_gbs(const Path& path) const {
  const auto known = usual_.find(path.parts.size());
  return known == usual_.end() ? usual_.rbegin()->second : known->second;
}

void Evidence::index(std::size_t observation) {
  const Reading& seen = observations_[observation];
  levels_.push_back(std::log(seen.gbs / expected_gbs(seen.path)));
  for (const Part part : seen.path.parts) crossed_[part].push_back(observation);
}

void Evidence::add(Reading retest) {
  observations_.push_back(std::move(retest));
  index(observations_.size() - 1);
}

/// `explained` is, by observation, the level that the suspects so far account for.
Evidence::Odds Evidence::odds_against(Part part, const std::vector<double>& explained) const {
  const auto odds_of = [&](double level) {
    return std::clamp(-(level + (fault_depth / 2)) * fault_depth / (noise_ * noise_), -most_for,
                      most_against);
  };
  Odds odds;
  for (const std::size_t i : crossed_[part]) {
    double weight = odds_of(levels_[i] - explained[i]);
    // A path that another suspect slows anyway says little for this part.
    if (explained[i] < 0 && weight < 0) weight = std::min(odds_of(levels_[i]), 0.0) - 1;
    // Where collisions cannot be ruled out, a slow path in company proves little.
    if (weight > 0 && !observations_[i].alone && !terrain_->has_routes()) weight /= 4;
    odds.total += weight;
    odds.slow_paths += weight > 0 ? 1 : 0;
    odds.alone += observations_[i].alone ? weight : 0;
    odds.retests += observations_[i].alone ? 1 : 0;
  }
  return odds;
}

/// The middle of its fastest paths, since the others may cross something slower still.
double Evidence::level_of(Part part) const {
  std::vector<double> levels;
  for (const std::size_t i : crossed_[part]) levels.push_back(levels_[i]);
  const double top = quantile(levels, 0.8);
  std::erase_if(levels, [&](double level) { return level < top - (4 * noise_); });
  return median(levels);
}

std::vector<Suspect> Evidence::suspects() const {
  std::vector<double> explained(observations_.size());
  std::map<Part, Odds> candidates;
  for (const Part part : ids<Part>(crossed_)) {
    if (const Odds odds = odds_against(part, explained); odds.total > 0) candidates[part] = odds;
  }

  std::vector<Suspect> found;
  while (!candidates.empty()) {
    const auto [culprit, odds] =
        *std::ranges::max_element(candidates, {}, [](const auto& entry) { return entry.second.total; });
    const double level = level_of(culprit);
    Suspect& suspect = found.emplace_back(Suspect{{culprit},
                                                  std::exp(level),
                                                  expected_gbs(observations_[crossed_[culprit].back()].path),
                                                  odds.slow_paths,
                                                  odds.retests,
                                                  odds.alone >= conviction && level < -fault_depth / 2});
    std::set<Part> touched;
    for (const std::size_t i : crossed_[culprit]) {
      explained[i] = std::min(explained[i], level);
      touched.insert(observations_[i].path.parts.begin(), observations_[i].path.parts.end());
    }
    candidates.erase(culprit);
    for (const Part part : touched) {
      const auto other = candidates.find(part);
      if (other == candidates.end()) continue;
      const double before = std::exchange(other->second, odds_against(part, explained)).total;
      if (other->second.total > 0) continue;
      if (before > odds.total - most_against) suspect.parts.push_back(part);
      candidates.erase(other);
    }
  }
  return found;
}

std::vector<Part> Evidence::hidden_by(const std::vector<Part>& suspects) const {
  constexpr long clearing_paths = 2;
  std::vector<bool> tainted(observations_.size());
  std::set<Part> touched;
  for (const Part suspect : suspects) {
    for (const std::size_t i : crossed_[suspect]) {
      tainted[i] = true;
      if (!observations_[i].alone)
        touched.insert(observations_[i].path.parts.begin(), observations_[i].path.parts.end());
    }
  }
  std::vector<Part> hidden;
  std::ranges::copy_if(touched, std::back_inserter(hidden), [&](Part part) {
    const auto clean = std::ranges::count_if(crossed_[part], [&](std::size_t i) { return !tainted[i]; });
    const auto retests =
        std::ranges::count_if(crossed_[part], [&](std::size_t i) { return observations_[i].alone; });
    return clean < clearing_paths && retests < clearing_paths && std::ranges::count(suspects, part) == 0;
  });
  return hidden;
}

std::vector<const Path*> Evidence::slow_or_retested() const {
  std::vector<const Path*> paths;
  for (std::size_t i = 0; i < observations_.size(); ++i) {
    if (observations_[i].alone || levels_[i] < -fault_depth / 2) paths.push_back(&observations_[i].path);
  }
  return paths;
}

}  // namespace fabricprobe
