#include "fabricprobe/analysis/blame.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

// The odds set a path that has lost a fifth against one that has lost nothing. Halfway between they are even.
const double fault_depth = -std::log(0.8);
// No single path decides anything. Interference can only slow a path, so a good one is trusted more.
constexpr double most_against = 4;
constexpr double most_for = 6;
// What retests alone must add up to: at least four bad ones.
constexpr double conviction = 3.5 * most_against;

/// How often a part passed and failed.
struct PartRecord {
  Part part;
  std::size_t good = 0;
  std::vector<const PathOutcome*> bad;
};
using PartRecords = std::map<std::string_view, PartRecord>;

/// A fault that comes and goes lets a path pass now and then. But where the other parts of its paths fail as
/// often, as hosts do across a weak spine, it is not this part's.
bool is_cleared(std::string_view name, const PartRecords& records) {
  const PartRecord& own = records.at(name);
  const auto as_often = [&](const std::string& other) {
    return other != name && 2 * records.at(other).bad.size() > own.bad.size();
  };
  return own.good > 0 &&
         (own.bad.size() <= 2 * own.good || std::ranges::any_of(own.bad, [&](const PathOutcome* path) {
            return std::ranges::any_of(path->parts, as_often);
          }));
}

}  // namespace

const double Blame::bad_level = -fault_depth / 2;

void Blame::add(PathResult path) {
  for (const Part part : path.parts) crossing_[part].push_back(paths_.size());
  paths_.push_back(std::move(path));
}

/// `explained` is, by path, the level that the suspects so far account for.
Blame::Odds Blame::odds_against(Part part, const std::vector<double>& explained) const {
  const auto odds_of = [&](double level) {
    return std::clamp((bad_level - level) * fault_depth / (noise_ * noise_), -most_for, most_against);
  };
  Odds odds;
  for (const std::size_t i : crossing_[part]) {
    const PathResult& path = paths_[i];
    double weight = odds_of(path.level - explained[i]);
    // A path that another suspect slows anyway says little for this part.
    if (explained[i] < 0 && weight < 0) weight = std::min(odds_of(path.level), 0.0) - 1;
    if (weight > 0 && path.doubtful) weight /= 4;
    odds.total += weight;
    if (weight > 0) odds.bad_paths.push_back(i);
    odds.in_retests += path.retest ? weight : 0;
    odds.retests += path.retest ? 1 : 0;
  }
  return odds;
}

/// The middle of its best paths, since the others may cross something worse still.
double Blame::level_of(Part part) const {
  std::vector<double> levels;
  for (const std::size_t i : crossing_[part]) levels.push_back(paths_[i].level);
  const double top = quantile(levels, 0.8);
  std::erase_if(levels, [&](double level) { return level < top - (4 * noise_); });
  return median(levels);
}

std::vector<Suspect> Blame::suspects() const {
  std::vector<double> explained(paths_.size());
  std::map<Part, Odds> candidates;
  for (const Part part : coll::ids<Part>(crossing_)) {
    if (Odds odds = odds_against(part, explained); odds.total > 0) candidates[part] = std::move(odds);
  }

  std::vector<Suspect> found;
  while (!candidates.empty()) {
    const auto [culprit, odds] =
        *std::ranges::max_element(candidates, {}, [](const auto& entry) { return entry.second.total; });
    const double level = level_of(culprit);
    Suspect& suspect = found.emplace_back(Suspect{{culprit},
                                                  std::exp(level),
                                                  odds.bad_paths,
                                                  odds.retests,
                                                  odds.in_retests >= conviction && level < bad_level});
    std::set<Part> touched;
    for (const std::size_t i : crossing_[culprit]) {
      explained[i] = std::min(explained[i], level);
      touched.insert(paths_[i].parts.begin(), paths_[i].parts.end());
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

std::vector<Culprit> blame(const std::vector<PathOutcome>& paths) {
  PartRecords records;
  for (const PathOutcome& path : paths) {
    for (const std::string& name : path.parts)
      path.bad ? records[name].bad.push_back(&path) : void(++records[name].good);
  }
  std::vector<std::string_view> names;
  for (auto& [name, record] : records) {
    if (is_cleared(name, records)) continue;
    record.part = Part(names.size());
    names.push_back(name);
  }

  // The good paths have done their work by clearing parts, and the bad ones are all equally bad.
  Blame weighing(names.size(), /*noise=*/0.01);
  for (const PathOutcome& path : paths) {
    PathResult result{.level = -1};
    for (const std::string& name : path.parts) {
      if (path.bad && records.at(name).part.valid()) result.parts.push_back(records.at(name).part);
    }
    weighing.add(std::move(result));
  }

  std::vector<Culprit> culprits;
  for (const Suspect& suspect : weighing.suspects()) {
    Culprit& culprit = culprits.emplace_back(Culprit{.bad_paths = suspect.bad_paths});
    for (const Part part : suspect.parts) culprit.parts.emplace_back(names[part]);
    const PartRecord& own = records.at(culprit.parts[0]);
    const auto fits_worse = [&](const std::string& name) {
      const PartRecord& other = records.at(name);
      return &other == &own || other.good > 0 || other.bad.size() < own.bad.size();
    };
    culprit.proven =
        culprit.parts.size() == 1 && std::ranges::count_if(culprit.bad_paths, [&](std::size_t i) {
                                       return std::ranges::all_of(paths[i].parts, fits_worse);
                                     }) >= 2;
  }
  return culprits;
}

std::vector<std::string> sole_causes(const std::vector<PathOutcome>& paths) {
  const std::vector<Culprit> culprits = blame(paths);
  const bool explains_all = !culprits.empty() && std::ssize(culprits[0].bad_paths) ==
                                                     std::ranges::count(paths, true, &PathOutcome::bad);
  return explains_all ? culprits[0].parts : std::vector<std::string>();
}

}  // namespace fabricprobe
