#include "simulation/faults.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace simulation {
namespace {

std::vector<int> links_in_use(const Wiring& wiring, const std::vector<int>& hosts, int rail) {
  std::set<int> used;
  for (const int a : hosts) {
    for (const int b : hosts) {
      if (a != b)
        std::ranges::copy(wiring.path(wiring.adapter(a, rail), wiring.adapter(b, rail)),
                          std::inserter(used, used.end()));
    }
  }
  return {used.begin(), used.end()};
}

bool leaves_a(Place place, const Wiring& wiring, int link) {
  const int from = wiring.nodes[wiring.links[link].from].level;
  const int to = wiring.nodes[wiring.links[link].to].level;
  switch (place) {
    case Place::host:
    case Place::everything:
      return from == 0;
    case Place::cable:
      return from > 0 && to > 0;
    case Place::leaf:
      return from == 1;
    case Place::spine:
      return from > 1;
  }
  return false;
}

Health health_with(Ailment ailment, Place place, coll::Random& random) {
  const auto between = [&](double least, double most) {
    return least + ((most - least) * static_cast<double>(random.below(1001)) / 1000);
  };
  // Above half, a rate that all hosts share is left to --threshold.
  const double share = between(0.2, place == Place::everything ? 0.45 : 0.7);
  switch (ailment) {
    case Ailment::slow:
    case Ailment::one_way:
      return {.share = share};
    case Ailment::lossy:
      return {.loss = between(0.01, 0.05)};
    case Ailment::flapping:
      return {.share = std::min(share, 0.5), .flap = between(0.4, 1)};
    case Ailment::dead:
      return {.share = 0};
  }
  return {};
}

}  // namespace

Planted plant(Ailment ailment, Place place, const Wiring& wiring, const std::vector<int>& hosts,
              Cluster& cluster, coll::Random& random) {
  const int rail = static_cast<int>(random.below(wiring.shape.rails));
  std::vector<int> candidates = links_in_use(wiring, hosts, rail);
  std::erase_if(candidates, [&](int link) { return !leaves_a(place, wiring, link); });
  const int chosen = candidates.at(random.below(candidates.size()));
  const int node = wiring.links[chosen].from;

  Planted planted{ailment, place};
  std::vector<int> links{chosen};
  if (place == Place::everything) {
    for (int adapter = 0; adapter < wiring.adapters(); ++adapter)
      links.push_back(wiring.nodes[adapter].out[0]);
  } else if (place == Place::cable) {
    planted.names = {wiring.name(chosen), wiring.name(Wiring::back(chosen))};
  } else if (place != Place::host) {
    planted.names = {wiring.nodes[node].name};
    links = wiring.nodes[node].out;
  } else {
    planted.names = {wiring.name(chosen)};
    if (wiring.shape.rails > 1 && random.below(3) > 0) planted.adapter = fmt::format("mlx5_{}", rail);
    for (int other = 0; planted.adapter.empty() && other < wiring.shape.rails; ++other)
      links.push_back(wiring.nodes[node - rail + other].out[0]);
  }

  const Health health = health_with(ailment, place, random);
  const bool inwards = place != Place::cable && random.below(2) == 0;
  for (const int link : links) {
    if (ailment != Ailment::one_way || !inwards) cluster.health[link] = health;
    if (ailment != Ailment::one_way || inwards) cluster.health[Wiring::back(link)] = health;
  }
  return planted;
}

}  // namespace simulation
