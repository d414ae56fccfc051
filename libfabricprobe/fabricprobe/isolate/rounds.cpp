#include "fabricprobe/isolate/rounds.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "coll/algorithms/algorithms.hpp"
#include "fabricprobe/base/error.hpp"

namespace fabricprobe {
namespace {

/// The first, and how many there are.
std::pair<std::size_t, std::size_t> groups_of(const ProbeMap& map, const ProbeMap::Rail& rail) {
  const int first = map.nics()[rail.first].group;
  return {first, map.nics()[rail.first + rail.size - 1].group - first + 1};
}

/// A circle through each group that has had few flows of its own. Probes that fill the links all leave their
/// leaf.
std::vector<Ends> within_groups(const ProbeMap& map, const std::set<Ends>& done) {
  std::vector<std::size_t> own_flows(map.groups().size());
  for (const auto& [from, to] : done)
    own_flows[map.nics()[from].group] += map.nics()[from].group == map.nics()[to].group ? 1 : 0;
  std::vector<Ends> pairs;
  for (const std::vector<NicId>& group : map.groups()) {
    if (group.size() < 2 || own_flows[map.nics()[group[0]].group] >= group.size()) continue;
    for (std::size_t i = 0; i < group.size(); ++i)
      pairs.emplace_back(group[i], group[(i + 1) % group.size()]);
  }
  return pairs;
}

void add_matrix_rounds(const ProbeMap& map, const ProbeMap::Rail& rail, const PathFilter& usable,
                       std::vector<ProbeRound>& rounds) {
  const auto ends_of = [&](coll::Rank from, coll::Rank to) {
    return Ends(rail.first + from, rail.first + to);
  };
  coll::Locality locality{.ranks = rail.size};
  locality.route = [&](coll::Rank from, coll::Rank to, std::vector<coll::Claim>& claims) {
    for (const PartId part : from == to ? std::vector<PartId>() : map.path(ends_of(from, to)).parts) {
      if (map.layout().parts[part].role == Part::Role::required) claims.push_back({part});
    }
  };
  const auto schedule = coll::routed_alltoall(locality);
  if (!schedule)
    throw InputError("--matrix is too large to plan for {} adapters: choose fewer with --hosts", rail.size);

  coll::Round steps;
  for (int index = 0; index < schedule->shape().rounds; ++index) {
    ProbeRound round;
    for (coll::Rank from(0); from < rail.size; ++from) {
      schedule->get(from, index, steps);
      for (const coll::Send& send : steps.sends) {
        if (from != send.to && usable(map.path(ends_of(from, send.to))))
          round.push_back({ends_of(from, send.to), HUGE_VAL});
      }
    }
    if (!round.empty()) rounds.push_back(std::move(round));
  }
}

}  // namespace

std::size_t most_groups_of_a_rail(const ProbeMap& map) {
  std::size_t most = 0;
  for (const ProbeMap::Rail& rail : map.rails()) most = std::max(most, groups_of(map, rail).second);
  return most;
}

std::vector<Ends> tour_of_groups(const ProbeMap& map, const Judge& judge, std::size_t shifts,
                                 const std::set<Ends>& done, coll::Random& random) {
  std::set<std::pair<int, int>> reached;  // By the sender's group, and the receiver.
  for (const auto& [from, to] : done) reached.emplace(map.nics()[from].group, to);
  std::vector<std::size_t> distances(most_groups_of_a_rail(map) - 1);
  std::iota(distances.begin(), distances.end(), 1);
  random.shuffle(distances);
  distances.resize(std::min(distances.size(), shifts));

  std::vector<Ends> pairs = within_groups(map, done);
  for (const std::size_t distance : distances) {
    for (std::size_t group = 0; group < map.groups().size(); ++group) {
      const auto [first, groups] = groups_of(map, map.rail_of(map.groups()[group].front()));
      if (distance >= groups) continue;
      std::vector<NicId> senders = map.groups()[group];
      std::erase_if(senders,
                    [&](NicId nic) { return !judge[ProbeMap::part(nic, ProbeMap::sending)].passes(); });
      random.shuffle(senders);
      for (const NicId to : map.groups()[first + ((group - first + distance) % groups)]) {
        if (!senders.empty() && !reached.contains({group, to}))
          pairs.emplace_back(senders[to % senders.size()], to);
      }
    }
  }
  return pairs;
}

std::vector<ProbeRound> matrix_rounds(const ProbeMap& map, const PathFilter& usable) {
  std::vector<ProbeRound> rounds;
  for (const ProbeMap::Rail& rail : map.rails()) add_matrix_rounds(map, rail, usable, rounds);
  return rounds;
}

}  // namespace fabricprobe
