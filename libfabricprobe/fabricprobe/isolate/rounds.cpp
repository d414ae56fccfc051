#include "fabricprobe/isolate/rounds.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "coll/algorithms/algorithms.hpp"

namespace fabricprobe {
namespace {

bool other_hosts(const ProbeMap& map, NicId a, NicId b) {
  return map.nics()[a].host != map.nics()[b].host;
}

ProbeRound shift_round(const ProbeMap& map, int distance) {
  ProbeRound round;
  for (NicId from(0); from < map.size(); ++from) {
    const NicId to(coll::wrap(from + distance, map.size()));
    if (other_hosts(map, from, to)) round.push_back(map.path(from, to));
  }
  return round;
}

/// Each adapter sends to the next on its own leaf, or to the one before. That crosses no link, which is what
/// tells a slow host from the link that leads only to it.
ProbeRound leaf_round(const ProbeMap& map, int direction) {
  ProbeRound round;
  for (int begin = 0, end = 0; begin < map.size(); begin = end) {
    while (end < map.size() && map.are_near(NicId(begin), NicId(end))) ++end;
    for (NicId from(begin); from < end; ++from) {
      const NicId to(begin + coll::wrap(from - begin + direction, end - begin));
      if (other_hosts(map, from, to)) round.push_back(map.path(from, to));
    }
  }
  return round;
}

/// Serves the parts with the most crossings still owed first, each with the path that pays off most.
ProbeRound covering_round(const ProbeMap& map, std::vector<int>& owed, coll::Random& random) {
  std::vector<Part> needy;
  std::ranges::copy_if(ids<Part>(owed), std::back_inserter(needy), [&](Part part) { return owed[part] > 0; });
  random.shuffle(needy);
  std::ranges::stable_sort(needy, {}, [&](Part part) { return std::pair(-owed[part], !map.is_link(part)); });

  ProbeRound round;
  std::vector<bool> taken(owed.size());
  for (const Part part : needy) {
    if (taken[part]) continue;
    std::vector<Path> paths = map.paths_across(part, random);
    std::erase_if(paths, [&](const Path& path) {
      return std::ranges::any_of(path.parts, [&](Part p) { return taken[p]; });
    });
    if (paths.empty()) continue;
    const auto paid = [&](const Path& path) {
      return std::ranges::count_if(path.parts, [&](Part p) { return owed[p] > 0; });
    };
    for (const Part crossed : round.emplace_back(std::ranges::max(paths, {}, paid)).parts) {
      taken[crossed] = true;
      --owed[crossed];
    }
  }
  return round;
}

/// How often each part has been crossed together with this one.
std::map<Part, int> company_of(Part part, const std::vector<const Path*>& history) {
  std::map<Part, int> company;
  for (const Path* path : history) {
    if (std::ranges::count(path->parts, part) == 0) continue;
    for (const Part other : path->parts) ++company[other];
  }
  return company;
}

}  // namespace

std::vector<ProbeRound> screening_rounds(const ProbeMap& map, coll::Random& random) {
  constexpr int crossings_of_a_link = 3;
  constexpr int crossings_of_a_nic = 4;
  std::vector<ProbeRound> rounds;
  if (map.has_routes()) {
    rounds = {leaf_round(map, 1), leaf_round(map, -1)};
    std::vector<int> owed;
    for (Part part(0); part < map.part_count(); ++part) {
      owed.push_back(map.is_link(part) ? (map.is_used(part) ? crossings_of_a_link : 0) : crossings_of_a_nic);
    }
    for (const ProbeRound& round : rounds) {
      for (const Path& path : round) std::ranges::for_each(path.parts, [&](Part part) { --owed[part]; });
    }
    while (!rounds.emplace_back(covering_round(map, owed, random)).empty()) continue;
  } else {
    rounds = {shift_round(map, 1), shift_round(map, -1), shift_round(map, 1), shift_round(map, -1)};
    for (int distance = 2; distance < map.size(); distance *= 2) rounds.push_back(shift_round(map, distance));
  }
  std::erase_if(rounds, [](const ProbeRound& round) { return round.empty(); });
  return rounds;
}

std::vector<ProbeRound> matrix_rounds(const ProbeMap& map) {
  coll::Locality locality{.ranks = map.size()};
  locality.route = [&](coll::Rank from, coll::Rank to, std::vector<coll::Claim>& claims) {
    if (!other_hosts(map, NicId(+from), NicId(+to))) return;
    for (const Part part : map.path(NicId(+from), NicId(+to)).parts) claims.push_back({part});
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
        if (other_hosts(map, from, NicId(+send.to))) rounds[index].push_back(map.path(from, NicId(+send.to)));
      }
    }
  }
  std::erase_if(rounds, [](const ProbeRound& round) { return round.empty(); });
  return rounds;
}

ProbeRound retest_round(const ProbeMap& map, const std::vector<Part>& doubtful,
                        const std::vector<Part>& avoided, const std::vector<const Path*>& history,
                        coll::Random& random) {
  constexpr int taint = 1000;
  // With no routes, paths can be kept apart only by being few.
  const std::size_t most = map.has_routes() ? doubtful.size() : std::max(1, map.size() / 32);
  const std::set<Part> shunned(avoided.begin(), avoided.end());
  std::set<Part> taken;
  ProbeRound round;
  for (auto part = doubtful.begin(); part != doubtful.end() && round.size() < most; ++part) {
    if (taken.contains(*part)) continue;
    std::map<Part, int> company = company_of(*part, history);
    const auto cost = [&](const Path& path) {
      int total = 0;
      for (const Part other : path.parts)
        total += other == *part ? 0 : company[other] + (shunned.contains(other) ? taint : 0);
      return total;
    };
    std::vector<Path> paths = map.paths_across(*part, random);
    if (paths.empty()) continue;
    // It is better to wait a round than to settle for a path through another suspect.
    const int cleanest = cost(std::ranges::min(paths, {}, cost)) / taint;
    std::erase_if(paths, [&](const Path& path) {
      return cost(path) / taint > cleanest ||
             std::ranges::any_of(path.parts, [&](Part p) { return taken.contains(p); });
    });
    if (paths.empty()) continue;
    for (const Part crossed : round.emplace_back(std::ranges::min(paths, {}, cost)).parts)
      taken.insert({crossed, ProbeMap::opposite(crossed)});
  }
  return round;
}

ProbeRound echo_round(const ProbeMap& map, int turn) {
  ProbeRound round;
  const int distance = turn < 2 ? 1 : std::max(1, map.size() / turn);
  std::vector<bool> taken(map.size());
  for (int i = 0; i < map.size(); ++i) {
    const NicId from((i + turn) % map.size());
    const NicId to((from + distance) % map.size());
    if (taken[from] || taken[to] || !other_hosts(map, from, to)) continue;
    taken[from] = taken[to] = true;
    round.push_back(map.path(from, to));
  }
  return round;
}

}  // namespace fabricprobe
