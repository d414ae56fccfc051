// The judge's ruling: the fewest components that explain the slow flows.

#include <algorithm>
#include <cmath>
#include <set>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/judge/judge.hpp"

namespace fabricprobe {

namespace {

/// The chance that at least `hits` of so many `tries` hit, if each does with the chance `share`.
double binomial_tail(std::size_t tries, double share, std::size_t hits) {
  if (share >= 1) return 1;
  double fewer = 0;
  double log_term = static_cast<double>(tries) * std::log1p(-share);
  for (std::size_t count = 0; count < hits; ++count) {
    fewer += std::exp(log_term);
    log_term +=
        std::log(static_cast<double>(tries - count) / static_cast<double>(count + 1) * share / (1 - share));
  }
  return std::max(0.0, 1 - fewer);
}

}  // namespace

class SuspectSearch {
 public:
  explicit SuspectSearch(const Judge& judge) : judge_(judge), layout_(judge.layout_) {}

  Ruling rule() && {
    std::vector<const Flow*> with_suspects;
    std::vector<const Flow*> of_bad_pairs;
    std::vector<const Flow*> rare_dips;
    for (const Flow& flow : judge_.flows_) {
      const PairState& pair = judge_.pairs_[flow.pair];
      const bool dip = flow.outcome == Judge::Outcome::dip;
      const bool excused = dip && flow.measured.crowded;
      if (!flow.suspects.empty() && !excused) {
        with_suspects.push_back(&flow);
      } else if (dip && pair.bad && !excused) {
        of_bad_pairs.push_back(&flow);
      } else if (dip && pair.open) {
        ruling_.undecided.push_back(&flow.measured);
      } else if (dip && !excused) {
        rare_dips.push_back(&flow);
      }
    }
    blame_parts(with_suspects);
    blame_pairs(of_bad_pairs);
    blame_rare_dips(rare_dips);
    set_statuses();
    return std::move(ruling_);
  }

 private:
  using Flow = Judge::Flow;
  /// For each flow, the components that could explain it.
  using Options = std::vector<std::set<ComponentId>>;

  struct Choice {
    std::vector<ComponentId> components;
    std::vector<const Flow*> flows;
  };

  /// A component that is a flow's only option must be at fault, so those come first. After them, the
  /// component that explains the most flows is taken, again and again. Components that explain the very same
  /// flows stay together.
  static std::vector<Choice> cover(const std::vector<const Flow*>& flows, const Options& options) {
    std::map<ComponentId, std::set<std::size_t>> explains;
    std::set<ComponentId> only_options;
    for (std::size_t i = 0; i < flows.size(); ++i) {
      for (const ComponentId component : options[i]) explains[component].insert(i);
      if (options[i].size() == 1) only_options.insert(*options[i].begin());
    }
    const auto merit = [&](const auto& entry) {
      return std::pair(only_options.contains(entry.first), entry.second.size());
    };
    std::vector<Choice> choices;
    while (!explains.empty()) {
      const std::set<std::size_t> explained = std::ranges::max_element(explains, {}, merit)->second;
      Choice& choice = choices.emplace_back();
      for (const ComponentId component : options[*explained.begin()]) {
        if (explains.at(component) == explained) choice.components.push_back(component);
      }
      for (const std::size_t i : explained) {
        choice.flows.push_back(flows[i]);
        for (const ComponentId component : options[i]) {
          explains.at(component).erase(i);
          if (explains.at(component).empty()) explains.erase(component);
        }
      }
    }
    return choices;
  }

  static std::set<PartId> suspects_of(const std::vector<const Flow*>& flows) {
    std::set<PartId> suspects;
    for (const Flow* flow : flows) suspects.insert(flow->suspects.begin(), flow->suspects.end());
    return suspects;
  }

  [[nodiscard]] double share_of(PartId part) const {
    const Known<double>& expected = layout_.parts[part].expected;
    return judge_[part].level / (expected.assumed() ? judge_[part].standard : expected.value);
  }

  /// The member that a family is judged by: the best. But where no rate is known, a few fast members do not
  /// show that the others are slow, so there it is the median of those that carried anything.
  [[nodiscard]] PartId leader_of(FamilyId family) const {
    std::vector<PartId> members = judge_.members_[family];
    std::ranges::sort(members, {},
                      [&](PartId part) { return std::pair(judge_[part].passes(), share_of(part)); });
    const PartId best = members.back();
    if (!layout_.parts[best].expected.assumed() || layout_.parts[best].peers != family) return best;
    std::erase_if(members, [&](PartId part) { return judge_[part].level <= 0; });
    return members.empty() ? best : members[(members.size() - 1) / 2];
  }

  /// The families in which several members ail alike, each with the least share of its standard that counts
  /// as alike.
  [[nodiscard]] std::map<FamilyId, double> ailing_families(const std::set<PartId>& suspects) const {
    std::map<FamilyId, std::vector<PartId>> suspects_in;
    for (const PartId part : suspects) {
      for (const FamilyId family : layout_.parts[part].families) suspects_in[family].push_back(part);
    }
    std::map<FamilyId, double> ailing;
    for (const auto& [family, own] : suspects_in) {
      const PartId leader = leader_of(family);
      const double least = judge_.clearly_less() * share_of(leader);
      const auto alike = std::ranges::count_if(own, [&](PartId part) { return share_of(part) >= least; });
      if (!judge_[leader].passes() && alike > 1) ailing.emplace(family, least);
    }
    return ailing;
  }

  /// Whether even the most that the part may have carried is far less than what each of its families shows.
  [[nodiscard]] bool stands_out(PartId part, const std::vector<const Flow*>& flows) const {
    std::vector<double> loads;
    for (const Flow* flow : flows) loads.push_back(flow->load_of(part));
    const double most = std::max(median(loads), judge_[part].level) / layout_.parts[part].expected.value;
    return std::ranges::all_of(layout_.parts[part].families, [&](FamilyId family) {
      const PartId leader = leader_of(family);
      return judge_.members_[family].size() == 1 || judge_[leader].passes() ||
             most <= judge_.dip_share() * share_of(leader);
    });
  }

  void blame_parts(const std::vector<const Flow*>& flows) {
    const std::map<FamilyId, double> ailing = ailing_families(suspects_of(flows));
    const auto options_for = [&](PartId part) {
      std::set<ComponentId> components{layout_.parts[part].component};
      for (const FamilyId family : layout_.parts[part].families) {
        if (ailing.contains(family) && share_of(part) >= ailing.at(family))
          components.insert(layout_.families[family]);
      }
      return components;
    };
    Options options(flows.size());
    for (std::size_t i = 0; i < flows.size(); ++i) {
      for (const PartId part : flows[i]->suspects) options[i].merge(options_for(part));
    }

    const Judge::Convictions convictions = judge_.find_convictions(/*as_proof=*/true);
    for (const Choice& choice : cover(flows, options)) {
      Suspect suspect{choice.components};
      for (const PartId part : suspects_of(choice.flows)) {
        const std::set<ComponentId> own = options_for(part);
        if (std::ranges::find_first_of(own, choice.components) == own.end()) continue;
        suspect.parts.push_back(part);
        // Nothing else may fit: no other component, no family, and no rate that was never known.
        const auto convicted = convictions.find(part);
        if (convicted == convictions.end() || own.size() > 1 || choice.components.size() > 1 ||
            layout_.parts[part].expected.assumed() || !stands_out(part, convicted->second))
          continue;
        for (const Flow* flow : convicted->second) suspect.proof.push_back(&flow->measured);
      }
      suspect.unsteady =
          std::ranges::none_of(suspect.parts, [&](PartId part) { return judge_[part].limits; });
      add(std::move(suspect), choice.flows);
    }
  }

  [[nodiscard]] std::set<ComponentId> components_on(const Flow& flow) const {
    std::set<ComponentId> components;
    for (const PartId part : flow.measured.parts) {
      if (judge_.is(Part::Role::required, part)) components.insert(layout_.parts[part].component);
    }
    return components;
  }

  [[nodiscard]] Suspect unsteady_suspect(const Choice& choice) const {
    std::set<PartId> parts;
    for (const Flow* flow : choice.flows) {
      std::ranges::copy_if(flow->measured.parts, std::inserter(parts, parts.end()), [&](PartId part) {
        return std::ranges::count(choice.components, layout_.parts[part].component) > 0;
      });
    }
    return {.components = choice.components, .parts = {parts.begin(), parts.end()}, .unsteady = true};
  }

  /// These dips did not come back when their pairs were retested. But a cable that goes dark for a moment now
  /// and then gathers more of them than chance does.
  void blame_rare_dips(const std::vector<const Flow*>& dips) {
    if (dips.size() < 2) return;
    std::map<ComponentId, double> flows_across;
    for (const Flow& flow : judge_.flows_) {
      for (const ComponentId component : components_on(flow)) ++flows_across[component];
    }
    Options options;
    for (const Flow* dip : dips) options.push_back(components_on(*dip));
    for (const Choice& choice : cover(dips, options)) {
      const auto in_the_first_round = [&](const Flow* flow) {
        return flow->round == choice.flows.front()->round;
      };
      if (std::ranges::all_of(choice.flows, in_the_first_round)) continue;
      const double share =
          flows_across.at(choice.components.front()) / static_cast<double>(judge_.flows_.size());
      const double chance =
          static_cast<double>(flows_across.size()) * binomial_tail(dips.size(), share, choice.flows.size());
      Suspect suspect = unsteady_suspect(choice);
      for (const Flow* flow : choice.flows) suspect.flows.push_back(&flow->measured);
      if (chance < threshold::chance_to_accuse) {
        ruling_.suspects.push_back(std::move(suspect));
      } else if (chance < threshold::chance_to_doubt) {
        std::ranges::copy(suspect.flows, std::back_inserter(ruling_.undecided));
      }
    }
  }

  /// All parts of these flows have passed with other partners. A hidden cable explains that best. Otherwise a
  /// component is suspected if several of the pairs have it in common.
  void blame_pairs(const std::vector<const Flow*>& flows) {
    Options options(flows.size());
    for (std::size_t i = 0; i < flows.size(); ++i) {
      if (!judge_.is_hidden(*flows[i])) options[i] = components_on(*flows[i]);
    }
    std::set<const Flow*> explained;
    for (const Choice& choice : cover(flows, options)) {
      std::set<Ends> pairs;
      for (const Flow* flow : choice.flows)
        pairs.insert(std::minmax(flow->measured.ends.first, flow->measured.ends.second));
      if (pairs.size() < 2) continue;
      add(unsteady_suspect(choice), choice.flows);
      explained.insert(choice.flows.begin(), choice.flows.end());
    }
    std::vector<const Flow*> rest = flows;
    std::erase_if(rest, [&](const Flow* flow) { return explained.contains(flow); });
    const auto recovers = [&](const Flow* flow) {
      const PairState& pair = judge_.pairs_[flow->pair];
      return pair.flows > pair.dips;
    };
    add({.unsteady = std::ranges::all_of(rest, recovers)}, rest);
  }

  void add(Suspect suspect, const std::vector<const Flow*>& flows) {
    std::set<int> rounds;
    for (const Flow* flow : flows) {
      rounds.insert(flow->round);
      suspect.flows.push_back(&flow->measured);
    }
    if (std::ssize(rounds) >= judge_.enough_to_accuse()) {
      ruling_.suspects.push_back(std::move(suspect));
    } else {
      std::ranges::copy(suspect.flows, std::back_inserter(ruling_.undecided));
    }
  }

  void set_statuses() {
    for (const PartState& state : judge_.states_)
      ruling_.parts.push_back(state.passes() ? PartStatus::passed : PartStatus::unchecked);
    // Where a whole family comes and goes, a member may have had its run of good probes by luck.
    std::set<ComponentId> unsteady;
    for (const Suspect& suspect : ruling_.suspects) {
      if (suspect.unsteady) unsteady.insert(suspect.components.begin(), suspect.components.end());
    }
    for (const FamilyId family : coll::ids<FamilyId>(layout_.families)) {
      if (!unsteady.contains(layout_.families[family])) continue;
      for (const PartId member : judge_.members_[family]) ruling_.parts[member] = PartStatus::unchecked;
    }
    for (const Suspect& suspect : ruling_.suspects) {
      for (const PartId part : suspect.parts)
        ruling_.parts[part] = suspect.proven() ? PartStatus::failed : PartStatus::suspected;
    }
  }

  const Judge& judge_;
  const Layout& layout_;
  Ruling ruling_;
};

Ruling Judge::rule() const {
  return SuspectSearch(*this).rule();
}

}  // namespace fabricprobe
