#include "fabricprobe/isolate/rounds.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "coll/algorithms/algorithms.hpp"
#include "fabricprobe/base/error.hpp"

namespace fabricprobe {

std::vector<Ends> tour_of_groups(const ProbeMap& map, const Judge& judge, std::size_t shifts,
                                 const std::set<Ends>& done, coll::Random& random) {
  std::set<std::pair<int, int>> reached;  // By the sender's group, and the receiver.
  for (const auto& [from, to] : done) reached.emplace(map.nics()[from].group, to);
  const std::size_t groups = map.groups().size();
  std::vector<std::size_t> distances(groups - 1);
  std::iota(distances.begin(), distances.end(), 1);
  random.shuffle(distances);
  distances.resize(std::min(distances.size(), shifts));

  std::vector<Ends> pairs;
  for (const std::size_t distance : distances) {
    for (std::size_t group = 0; group < groups; ++group) {
      std::vector<NicId> senders = map.groups()[group];
      std::erase_if(senders,
                    [&](NicId nic) { return !judge[ProbeMap::part(nic, ProbeMap::sending)].passes(); });
      random.shuffle(senders);
      for (const NicId to : map.groups()[(group + distance) % groups]) {
        if (!senders.empty() && !reached.contains({group, to}))
          pairs.emplace_back(senders[to % senders.size()], to);
      }
    }
  }
  return pairs;
}

std::vector<ProbeRound> matrix_rounds(const ProbeMap& map, const PathFilter& usable) {
  coll::Locality locality{.ranks = map.size()};
  locality.route = [&](coll::Rank from, coll::Rank to, std::vector<coll::Claim>& claims) {
    for (const PartId part : from == to ? std::vector<PartId>() : map.path({from, to}).parts) {
      if (map.layout().parts[part].role == Part::Role::required) claims.push_back({part});
    }
  };
  const auto schedule = coll::routed_alltoall(locality);
  if (!schedule)
    throw InputError("--matrix is too large to plan for {} adapters: choose fewer with --hosts", map.size());

  std::vector<ProbeRound> rounds(schedule->shape().rounds);
  coll::Round steps;
  for (int index = 0; index < std::ssize(rounds); ++index) {
    for (coll::Rank from(0); from < map.size(); ++from) {
      schedule->get(from, index, steps);
      for (const coll::Send& send : steps.sends) {
        if (from != send.to && usable(map.path({from, send.to})))
          rounds[index].push_back({{from, send.to}, HUGE_VAL});
      }
    }
  }
  std::erase_if(rounds, [](const ProbeRound& round) { return round.empty(); });
  return rounds;
}

}  // namespace fabricprobe
