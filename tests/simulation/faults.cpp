#include "simulation/faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace simulation {
namespace {

template <typename Visit>
void for_each_pair(const Wiring& wiring, const std::vector<int>& hosts, const Visit& visit) {
  for (int rail = 0; rail < wiring.shape.rails; ++rail) {
    for (const int a : hosts) {
      for (const int b : hosts) {
        if (a != b) visit(wiring.adapter(a, rail), wiring.adapter(b, rail));
      }
    }
  }
}

Health health_with(Ailment ailment, coll::Random& random) {
  switch (ailment) {
    case Ailment::slow:
    case Ailment::one_way:
      return {.share = between(0.05, 0.8, random)};
    case Ailment::lossy:
      return {.loss = between(0.01, 0.05, random)};
    case Ailment::flapping:
      return {.share = between(0.05, 0.5, random), .flap = between(0.4, 1, random)};
    case Ailment::dead:
      return {.share = 0};
  }
  return {};
}

bool is_broken(const Health& health) {
  return health.share == 0 || health.loss > 0 || health.flap > 0;
}

}  // namespace

double between(double least, double most, coll::Random& random) {
  return least + ((most - least) * static_cast<double>(random.below(1001)) / 1000);
}

std::vector<int> links_in_use(const Wiring& wiring, const std::vector<int>& hosts) {
  std::vector<bool> used(wiring.links.size());
  for_each_pair(wiring, hosts, [&](int from, int to) {
    for (const int link : wiring.path(from, to)) used[link] = true;
  });
  std::vector<int> links;
  for (int link = 0; link < std::ssize(used); ++link) {
    if (used[link]) links.push_back(link);
  }
  return links;
}

bool starts_at(Place place, const Wiring& wiring, int link) {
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

Planted plant(Ailment ailment, Place place, int link, const Wiring& wiring, Cluster& cluster,
              coll::Random& random) {
  const int node = wiring.links[link].from;
  Planted planted{ailment, place};
  std::vector<int> links{link};
  if (place == Place::everything) {
    for (int adapter = 0; adapter < wiring.adapters(); ++adapter)
      links.push_back(wiring.nodes[adapter].out[0]);
  } else if (place == Place::cable) {
    planted.names = {wiring.name(link), wiring.name(Wiring::back(link))};
  } else if (place != Place::host) {
    planted.names = {wiring.nodes[node].name};
    links = wiring.nodes[node].out;
  } else {
    planted.names = {wiring.name(link)};
    if (wiring.shape.rails > 1) planted.adapter = fmt::format("mlx5_{}", node % wiring.shape.rails);
  }

  const Health health = health_with(ailment, random);
  const bool inwards = place != Place::cable && random.below(2) == 0;
  for (const int own : links) {
    if (ailment != Ailment::one_way || !inwards) planted.links.push_back(own);
    if (ailment != Ailment::one_way || inwards) planted.links.push_back(Wiring::back(own));
  }
  for (const int own : planted.links) cluster.health[own] = health;
  return planted;
}

Visibility::Visibility(const Wiring& wiring, const Cluster& cluster, const std::vector<int>& hosts)
    : wiring_(wiring), cluster_(cluster), across_(wiring.links.size()) {
  for_each_pair(wiring, hosts, [&](int from, int to) {
    Pair pair{wiring.path(from, to)};
    for (const std::vector<int>& way : {pair.links, wiring.path(to, from)}) {
      for (const int link : way) {
        if (is_broken(cluster.health[link])) pair.broken.insert(link / 2);
      }
    }
    for (const int link : pair.links) across_[link].push_back(pairs_.size());
    pairs_.push_back(std::move(pair));
  });
  std::vector<double> truth(across_.size());
  for (int link = 0; link < std::ssize(truth); ++link)
    truth[link] = is_broken(cluster.health[link]) ? 0 : cluster.true_gbs(link);
  for (int link = 0; link < std::ssize(truth); ++link)
    shown_.push_back(std::min(truth[link], offer(link, truth)));
}

double Visibility::offer(int link, const std::vector<double>& limits) const {
  std::map<int, double> taken;
  double total = 0;
  for (const std::size_t index : across_[link]) {
    const Pair& pair = pairs_[index];
    if (pair.broken.size() > pair.broken.count(link / 2)) continue;
    double rate = HUGE_VAL;
    for (const int other : pair.links)
      rate = other == link ? rate : std::min(rate, limits[other] - taken[other]);
    for (const int other : pair.links) taken[other] += rate;
    total += rate;
  }
  return total;
}

double Visibility::fastest_pair_gbs() const {
  const auto best_gbs = [&](int link) {
    const Health& health = cluster_.health[link];
    return health.loss > 0 ? 0 : cluster_.true_gbs(link) / (health.flap > 0 ? health.share : 1);
  };
  double fastest = 0;
  for (const Pair& pair : pairs_)
    fastest = std::max(fastest, best_gbs(std::ranges::min(pair.links, {}, best_gbs)));
  return fastest;
}

bool Visibility::shows(const Planted& fault) const {
  return std::ranges::any_of(fault.links, [&](int link) {
    const double carries = fault.ailment == Ailment::lossy ? 0 : cluster_.true_gbs(link);
    const auto is_cleared = [&](int node, bool inwards) {
      return wiring_.nodes[node].level == 0 || std::ranges::any_of(wiring_.nodes[node].out, [&](int out) {
               const int port = inwards ? Wiring::back(out) : out;
               return shown_[port] / wiring_.links[port].gbs > 1.2 * carries / wiring_.links[link].gbs;
             });
    };
    const bool of_one_cable = fault.place == Place::host || fault.place == Place::cable;
    if (!of_one_cable) return !across_[link].empty();
    return offer(link, shown_) > 1.2 * carries && is_cleared(wiring_.links[link].from, /*inwards=*/false) &&
           is_cleared(wiring_.links[link].to, /*inwards=*/true);
  });
}

}  // namespace simulation
