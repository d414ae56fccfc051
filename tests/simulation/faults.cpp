#include "simulation/faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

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
    case Ailment::corrupting:
      return {.corruption = between(0.6, 1, random)};
    case Ailment::small_mtu:
      return {.small_only = true};
    case Ailment::delayed:
      return {.delay = between(0.006, 0.02, random)};
    default:
      return {};
  }
}

bool is_broken(const Health& health) {
  return health.share == 0 || health.loss > 0 || health.flap > 0 || health.small_only;
}

/// The adapters of these hosts on one leaf.
std::vector<int> adapters_on(int leaf, const Wiring& wiring, const std::vector<int>& hosts) {
  std::vector<int> adapters;
  for (const int port : wiring.nodes[leaf].out) {
    const int node = wiring.links[port].to;
    if (wiring.nodes[node].level == 0 && std::ranges::count(hosts, node / wiring.shape.rails) > 0)
      adapters.push_back(node);
  }
  return adapters;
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

std::optional<Planted> plant_conditional(Ailment ailment, const Wiring& wiring, const std::vector<int>& hosts,
                                         Cluster& cluster, coll::Random& random) {
  const int rail = static_cast<int>(random.below(wiring.shape.rails));
  const int host = hosts[random.below(hosts.size())];
  const int adapter = wiring.adapter(host, rail);
  const int cable = wiring.nodes[adapter].out[0];
  const int leaf = wiring.links[cable].to;
  std::vector<double> neighbours;  // Their rates.
  for (const int other : adapters_on(leaf, wiring, hosts)) {
    if (other != adapter) neighbours.push_back(cluster.true_gbs(wiring.nodes[other].out[0]));
  }
  const double gbs = cluster.true_gbs(cable);
  Planted planted{ailment,
                  Place::host,
                  {Wiring::host_name(host)},
                  wiring.shape.rails > 1 ? fmt::format("mlx5_{}", rail) : "",
                  {cable}};
  if (ailment == Ailment::hole) {
    const int other = hosts[random.below(hosts.size())];
    if (other == host || hosts.size() < 3) return std::nullopt;
    cluster.holes.insert(std::minmax({adapter, wiring.adapter(other, rail)}));
    planted.names.insert(Wiring::host_name(other));
    return planted;
  }
  if (std::ranges::count_if(neighbours, [&](double own) { return own >= gbs; }) < 2) return std::nullopt;
  if (ailment == Ailment::shallow) {
    cluster.health[Wiring::back(cable)].shallow = true;
  } else if (random.below(2) == 0) {
    cluster.node_gbs[adapter] = between(1, 1.5, random) * gbs;
  } else {
    // Each of its ports can still carry its rate alone.
    const double fastest = std::max(gbs, std::ranges::max(neighbours));
    const double together = std::reduce(neighbours.begin(), neighbours.end(), gbs);
    const double limit = between(0.3, 0.6, random) * together;
    if (limit < fastest) return std::nullopt;
    cluster.node_gbs[leaf] = limit;

    return Planted{ailment, Place::leaf, {wiring.nodes[leaf].name}, "", {cable}};
  }
  return planted;
}

void add_other_work(const Wiring& wiring, Cluster& cluster, coll::Random& random) {
  const auto any_host = [&] { return static_cast<int>(random.below(wiring.hosts())); };
  for (auto tenants = random.below(2 + (wiring.hosts() / 4)); tenants > 0; --tenants) {
    const int rail = static_cast<int>(random.below(wiring.shape.rails));
    const Tenant tenant{.from = wiring.adapter(any_host(), rail), .to = wiring.adapter(any_host(), rail)};
    if (tenant.from == tenant.to) continue;
    double least = HUGE_VAL;
    for (const int link : wiring.path(tenant.from, tenant.to))
      least = std::min(least, cluster.true_gbs(link));
    const double burst = random.below(4) == 0 ? between(0.3, 3, random) : 0;
    cluster.tenants.push_back({tenant.from, tenant.to, between(0.05, 0.7, random) * least, burst});
  }
  if (random.below(3) == 0) cluster.starved[any_host()] = between(0.1, 0.6, random);
  cluster.has_counters = random.below(8) > 0;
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
    return health.loss > 0 || health.small_only
               ? 0
               : cluster_.true_gbs(link) / (health.flap > 0 ? health.share : 1);
  };
  double fastest = 0;
  for (const Pair& pair : pairs_)
    fastest = std::max(fastest, best_gbs(std::ranges::min(pair.links, {}, best_gbs)));
  return fastest;
}

bool Visibility::shows(const Planted& fault) const {
  if (fault.ailment > Ailment::delayed) return true;
  return std::ranges::any_of(fault.links, [&](int link) {
    const bool at_any_rate = fault.ailment == Ailment::lossy || fault.ailment > Ailment::dead;
    const double carries = at_any_rate ? 0 : cluster_.true_gbs(link);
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
