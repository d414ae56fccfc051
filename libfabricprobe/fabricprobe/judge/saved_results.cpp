#include "fabricprobe/judge/saved_results.hpp"

#include <algorithm>
#include <set>

namespace fabricprobe {

void SavedResults::add(const std::vector<std::string>& parts, double rate) {
  std::set<PartId> crossed{PartId(0)};
  for (const std::string& name : parts) {
    const auto [known, is_new] = parts_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    crossed.insert(known->second);
  }
  const auto number = static_cast<int>(results_.size());
  results_.push_back({.ends = {number, number}, .parts = {crossed.begin(), crossed.end()}, .rate = rate});
}

SavedResults::Outcome SavedResults::judge() const {
  const FamilyId everyone(0);
  const ComponentId all_together(names_.size());
  const Known<double> expected = expected_ ? Known<double>{*expected_, Origin::measured} : Known<double>{1};
  // With a given rate the results may be only the slow ones, and then it means nothing that all their parts
  // are slow.
  const std::vector<FamilyId> families = expected_ ? std::vector<FamilyId>() : std::vector{everyone};
  Layout layout{{{ComponentId(0), expected, everyone, {}, Part::Role::hidden}}, {all_together}};
  for (std::size_t part = 1; part < names_.size(); ++part)
    layout.parts.push_back({ComponentId(part), expected, everyone, families});

  Judge judge(std::move(layout), {.of_peers = share_, .of_rated = share_});
  for (const Measurement& result : results_) judge.add({result});
  judge.review();
  const Ruling ruling = judge.rule();

  Outcome outcome;
  for (const Suspect& suspect : ruling.suspects) {
    Culprit& culprit = outcome.culprits.emplace_back();
    culprit.usual = suspect.components == std::vector{all_together};
    for (const PartId part : suspect.parts) {
      culprit.names.push_back(names_[part]);
      culprit.share = std::max(culprit.share, judge[part].level / judge[part].standard);
    }
    for (const Measurement* flow : suspect.flows) culprit.results.push_back(flow->ends.first);
  }
  for (std::size_t part = 1; part < names_.size(); ++part) {
    if (ruling.parts[part] == PartStatus::passed) outcome.passed.push_back(names_[part]);
  }
  return outcome;
}

}  // namespace fabricprobe
