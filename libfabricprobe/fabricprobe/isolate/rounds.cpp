#include "fabricprobe/isolate/rounds.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "coll/algorithms/algorithms.hpp"
#include "fabricprobe/base/error.hpp"

namespace fabricprobe {
namespace {

std::vector<ProbeRound> only(std::vector<ProbeRound> rounds, const PathFilter& usable) {
  for (ProbeRound& round : rounds) std::erase_if(round, std::not_fn(usable));
  std::erase_if(rounds, [](const ProbeRound& round) { return round.empty(); });
  return rounds;
}

/// Serves the parts with the most crossings still owed first, each with the path that pays off most.
ProbeRound covering_round(const ProbeMap& map, std::vector<int>& owed, const PathFilter& usable,
                          coll::Random& random) {
  std::vector<Part> needy;
  std::ranges::copy_if(ids<Part>(owed), std::back_inserter(needy), [&](Part part) { return owed[part] > 0; });
  random.shuffle(needy);
  std::ranges::stable_sort(needy, {}, [&](Part part) { return -owed[part]; });

  ProbeRound round;
  std::vector<bool> taken(owed.size());
  for (const Part part : needy) {
    if (taken[part]) continue;
    std::vector<Path> paths = map.paths_across(part, random);
    std::erase_if(paths, [&](const Path& path) {
      return std::ranges::any_of(path.parts, [&](Part p) { return taken[p]; }) || !usable(path);
    });
    if (paths.empty()) continue;
    const auto paid = [&](const Path& path) {
      return std::ranges::count_if(path.parts, [&](Part p) { return owed[p] > 0; });
    };
    for (const Part crossed : round.emplace_back(std::ranges::max(paths, {}, paid)).parts) {
      taken[crossed] = !map.is_switch(crossed);
      --owed[crossed];
    }
  }
  return round;
}

/// Each group sends to every adapter of the group that is `shift` ahead, one at a time.
void add_shift(const ProbeMap& map, std::size_t shift, std::vector<ProbeRound>& rounds,
               coll::Random& random) {
  const std::size_t first = rounds.size();
  for (std::size_t group = 0; group < map.groups().size(); ++group) {
    std::vector<NicId> senders = map.groups()[group];
    std::vector<NicId> receivers = map.groups()[(group + shift) % map.groups().size()];
    random.shuffle(senders);
    random.shuffle(receivers);
    rounds.resize(std::max(rounds.size(), first + receivers.size()));
    for (std::size_t i = 0; i < receivers.size(); ++i)
      rounds[first + i].push_back(map.path(senders[i % senders.size()], receivers[i]));
  }
}

/// Puts each path that the rounds lack into the first of them in which its adapters and links are free.
void fit_in(const ProbeMap& map, const std::vector<ProbeRound>& more, std::vector<ProbeRound>& rounds) {
  std::set<std::pair<int, NicId>> reached;
  std::vector<std::vector<bool>> taken;
  const auto take = [&](const Path& path, std::size_t round) {
    taken.resize(std::max(taken.size(), round + 1), std::vector<bool>(map.part_count()));
    for (const Part part : path.parts) taken[round][part] = !map.is_switch(part);
    reached.emplace(map.nics()[path.from].group, path.to);
  };
  for (std::size_t round = 0; round < rounds.size(); ++round) {
    for (const Path& path : rounds[round]) take(path, round);
  }
  for (const Path& path : more | std::views::join) {
    if (reached.contains({map.nics()[path.from].group, path.to})) continue;
    const auto has_room = [&](const std::vector<bool>& used) {
      return std::ranges::none_of(path.parts, [&](Part part) { return used[part]; });
    };
    const std::size_t round = std::ranges::find_if(taken, has_room) - taken.begin();
    take(path, round);
    rounds.resize(std::max(rounds.size(), taken.size()));
    rounds[round].push_back(path);
  }
}

}  // namespace

std::vector<ProbeRound> neighbour_rounds(const ProbeMap& map, int count, const PathFilter& usable) {
  std::vector<ProbeRound> rounds(count);
  for (const std::vector<NicId>& group : map.groups()) {
    const auto size = static_cast<int>(group.size());
    for (int turn = 0; size > 1 && turn < count; ++turn) {
      for (int i = 0; i < size; ++i)
        rounds[turn].push_back(map.path(group[i], group[coll::wrap(turn % 2 == 0 ? i + 1 : i - 1, size)]));
    }
  }
  return only(std::move(rounds), usable);
}

std::vector<ProbeRound> crossing_rounds(const ProbeMap& map, int crossings, const PathFilter& usable,
                                        coll::Random& random) {
  std::vector<std::size_t> shifts(map.groups().size() - 1);
  std::iota(shifts.begin(), shifts.end(), 1);
  random.shuffle(shifts);
  std::vector<ProbeRound> shifted;
  for (int i = 0; i < crossings && !shifts.empty(); ++i)
    add_shift(map, shifts[i % shifts.size()], shifted, random);
  shifted = only(std::move(shifted), usable);
  if (!map.has_routes()) return shifted;

  std::vector<int> owed;
  for (Part part(0); part < map.part_count(); ++part)
    owed.push_back(map.is_link(part) && map.needs_check(part) ? crossings : 0);
  std::vector<ProbeRound> rounds;
  for (ProbeRound round; !(round = covering_round(map, owed, usable, random)).empty();)
    rounds.push_back(round);
  fit_in(map, shifted, rounds);
  return rounds;
}

std::vector<ProbeRound> echo_rounds(const ProbeMap& map, const std::vector<ProbeRound>& rounds) {
  std::set<std::pair<NicId, NicId>> pairs;
  std::vector<Path> trips;
  for (const Path& path : rounds | std::views::join) {
    if (pairs.insert(std::minmax(path.from, path.to)).second)
      trips.push_back(map.round_trip(path.from, path.to));
  }
  std::vector<ProbeRound> packed;
  while (!trips.empty()) packed.push_back(take_disjoint(map, trips));
  return packed;
}

std::vector<ProbeRound> matrix_rounds(const ProbeMap& map, const PathFilter& usable) {
  coll::Locality locality{.ranks = map.size()};
  locality.route = [&](coll::Rank from, coll::Rank to, std::vector<coll::Claim>& claims) {
    for (const Part part : map.path(NicId(+from), NicId(+to)).parts) {
      if (from != to && !map.is_switch(part)) claims.push_back({part});
    }
  };
  const auto schedule = coll::routed_alltoall(locality);
  if (!schedule)
    throw InputError("--matrix is too large to plan for {} adapters: choose fewer with --hosts", map.size());

  std::vector<ProbeRound> rounds(schedule->shape().rounds);
  coll::Round steps;
  for (int index = 0; index < std::ssize(rounds); ++index) {
    for (NicId from(0); from < map.size(); ++from) {
      schedule->get(coll::Rank(+from), index, steps);
      for (const coll::Send& send : steps.sends) {
        if (+from != +send.to) rounds[index].push_back(map.path(from, NicId(+send.to)));
      }
    }
  }
  return only(std::move(rounds), usable);
}

ProbeRound take_disjoint(const ProbeMap& map, std::vector<Path>& paths) {
  ProbeRound round;
  std::vector<bool> taken(map.part_count());
  std::set<int> trunks;
  std::erase_if(paths, [&](const Path& path) {
    if (std::ranges::any_of(path.parts, [&](Part part) { return taken[ProbeMap::whole(part)]; }) ||
        std::ranges::any_of(path.trunks, [&](int trunk) { return trunks.contains(trunk); }))
      return false;
    // A round trip has no trunks, and needs only its adapters to itself.
    for (const Part part : round.emplace_back(path).parts)
      taken[ProbeMap::whole(part)] = map.is_nic(part) || (map.is_link(part) && !path.trunks.empty());
    trunks.insert(path.trunks.begin(), path.trunks.end());
    return true;
  });
  return round;
}

}  // namespace fabricprobe
