#include "fabricprobe/isolate/terrain.hpp"

#include <algorithm>

#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {

namespace {

/// Invalid if the topology does not show which of the host's endpoints this is.
EndpointId find_endpoint(const Fabric& fabric, const Attachment& attachment) {
  const std::vector<EndpointId>& own = fabric[fabric.resolve({attachment.host}).front()].endpoints;
  const auto only = [&](const auto& matches) {
    return std::ranges::count_if(own, matches) == 1 ? *std::ranges::find_if(own, matches) : EndpointId();
  };
  if (fabric.has_guids() && attachment.port.guid != 0) {
    const EndpointId same = only([&](EndpointId id) { return fabric[id].port_guid == attachment.port.guid; });
    if (same.valid()) return same;
  }
  // Slurm's formats give each host one endpoint, which stands for each of its rails.
  if (!fabric.has_guids() && own.size() == 1) return own.front();
  return only([&](EndpointId id) { return fabric[id].adapter == attachment.adapter; });
}

}  // namespace

Terrain::Terrain(const Site& site, coll::Random& random) : has_leaves_(site.network() != nullptr) {
  if (has_leaves_) {
    const Fabric& fabric = site.network()->fabric();
    const Placement placement{fabric.resolve(site.pool()), site.per_node()};
    const std::vector<WorldRank> ranks = site.roster().members(site.pool(), site.per_node());
    for (coll::Rank rank(0); rank < placement.ranks(); ++rank) {
      const EndpointId endpoint = placement.endpoint(fabric, rank);
      if (!stations_.empty() && stations_.back().endpoint == endpoint) continue;
      const bool several = fabric[placement.host(rank)].endpoints.size() > 1;
      stations_.push_back({site.pool()[rank / site.per_node()], several ? fabric[endpoint].adapter : "",
                           ranks[rank], endpoint});
    }
  } else {
    for (const std::string& host : site.pool())
      stations_.push_back({.host = host, .rank = site.roster().ranks_on(host).front()});
  }
  arrange(site, random);
}

Terrain::Terrain(const Site& site, const std::vector<Attachment>& rail, coll::Random& random)
    : has_leaves_(site.network() != nullptr) {
  for (const Attachment& attachment : rail) {
    const int port = attachment.port.port;
    const EndpointId endpoint =
        has_leaves_ ? find_endpoint(site.network()->fabric(), attachment) : EndpointId();
    stations_.push_back({attachment.host, attachment.adapter + (port == 1 ? "" : fmt::format(":{}", port)),
                         attachment.rank, endpoint});
    has_leaves_ = endpoint.valid();
  }
  arrange(site, random);
}

void Terrain::arrange(const Site& site, coll::Random& random) {
  if (has_leaves_) {
    const Fabric& fabric = site.network()->fabric();
    std::ranges::sort(stations_, {}, &StationInfo::endpoint);  // Endpoints are numbered by leaf and port.
    for (std::size_t i = 1; i < stations_.size(); ++i) {
      const bool next_leaf = fabric[stations_[i].endpoint].leaf != fabric[stations_[i - 1].endpoint].leaf;
      stations_[i].group = stations_[i - 1].group + (next_leaf ? 1 : 0);
    }
  } else {
    std::ranges::sort(stations_, natural_less, &StationInfo::host);
  }
  groups_.resize(stations_.back().group + 1);
  for (const Station station : ids<Station>(stations_)) groups_[stations_[station].group].push_back(station);
  if (has_leaves_ && site.network()->routing().model() != RoutingModel::even_split) {
    network_ = site.network();
    find_crossings(random);
  }
}

void Terrain::find_crossings(coll::Random& random) {
  constexpr std::size_t kept = 24;
  crossings_.resize(network_->fabric().links().size());
  std::vector<std::size_t> seen(crossings_.size());
  for (int group = 0; group < std::ssize(groups_); ++group) {
    for (const Station to : ids<Station>(stations_)) {
      const auto from = std::ranges::find_if(
          groups_[group], [&](Station s) { return stations_[s].host != stations_[to].host; });
      if (from == groups_[group].end() || stations_[to].group == group) continue;
      for (const Part part : path(*from, to).parts) {
        if (!is_link(part)) continue;
        std::vector<Crossing>& sample = crossings_[link(part)];
        const std::size_t place = random.below(++seen[link(part)]);
        if (sample.size() < kept) {
          sample.push_back({group, to});
        } else if (place < kept) {
          sample[place] = {group, to};
        }
      }
    }
  }
}

Path Terrain::path(Station from, Station to) const {
  Path path{from, to, {sender(from), receiver(to)}};
  if (network_ == nullptr) return path;
  Route route;
  network_->routing().trace(stations_[from].endpoint, stations_[to].endpoint, route);
  for (const Hop& hop : route) {
    if (network_->fabric().joins_switches(hop.link)) path.parts.emplace_back((2 * size()) + hop.link);
  }
  return path;
}

bool Terrain::are_near(Station a, Station b) const {
  return has_leaves_ ? stations_[a].group == stations_[b].group : std::abs(a - b) == 1;
}

std::vector<Path> Terrain::paths_across(Part part, coll::Random& random) const {
  constexpr int tries = 16;
  std::vector<Path> paths;
  const auto add = [&](Station from, Station to) {
    if (stations_[from].host != stations_[to].host) paths.push_back(path(from, to));
  };
  const auto any_of = [&](int group) { return groups_[group][random.below(groups_[group].size())]; };
  const Station own = station(part);
  const auto add_partner = [&](Station other) { part == sender(own) ? add(own, other) : add(other, own); };
  for (int i = 0; i < tries; ++i) {
    if (is_link(part)) {
      const std::vector<Crossing>& sample = crossings_[link(part)];
      const Crossing& crossing = sample[random.below(sample.size())];
      add(any_of(crossing.group), crossing.to);
    } else if (i < 2) {
      add_partner(Station(coll::wrap(own + (i == 0 ? 1 : -1), size())));
    } else {
      add_partner(i % 2 == 0 ? any_of(stations_[own].group) : Station(random.below(stations_.size())));
    }
  }
  random.shuffle(paths);
  return paths;
}

}  // namespace fabricprobe
