#include "fabricprobe/isolate/probe_map.hpp"

#include <algorithm>

#include "fabricprobe/base/strings.hpp"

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

ProbeMap::ProbeMap(const Allocation& allocation, coll::Random& random)
    : has_leaves_(allocation.network() != nullptr) {
  if (has_leaves_) {
    const Fabric& fabric = allocation.network()->fabric();
    const Placement placement{fabric.resolve(allocation.pool()), allocation.per_node()};
    const std::vector<WorldRank> ranks =
        allocation.rank_map().members(allocation.pool(), allocation.per_node());
    for (coll::Rank rank(0); rank < placement.ranks(); ++rank) {
      const EndpointId endpoint = placement.endpoint(fabric, rank);
      if (!nics_.empty() && nics_.back().endpoint == endpoint) continue;
      const bool several = fabric[placement.host(rank)].endpoints.size() > 1;
      nics_.push_back({allocation.pool()[rank / allocation.per_node()],
                       several ? fabric[endpoint].adapter : "", ranks[rank], endpoint});
    }
  } else {
    for (const std::string& host : allocation.pool())
      nics_.push_back({.host = host, .rank = allocation.rank_map().ranks_on(host).front()});
  }
  arrange(allocation, random);
}

ProbeMap::ProbeMap(const Allocation& allocation, const std::vector<Attachment>& rail, coll::Random& random)
    : has_leaves_(allocation.network() != nullptr) {
  for (const Attachment& attachment : rail) {
    const int port = attachment.port.port;
    const EndpointId endpoint =
        has_leaves_ ? find_endpoint(allocation.network()->fabric(), attachment) : EndpointId();
    nics_.push_back({attachment.host, attachment.adapter + (port == 1 ? "" : fmt::format(":{}", port)),
                     attachment.rank, endpoint});
    has_leaves_ = endpoint.valid();
  }
  arrange(allocation, random);
}

void ProbeMap::arrange(const Allocation& allocation, coll::Random& random) {
  if (has_leaves_) {
    const Fabric& fabric = allocation.network()->fabric();
    std::ranges::sort(nics_, {}, &Nic::endpoint);  // Endpoints are numbered by leaf and port.
    for (std::size_t i = 1; i < nics_.size(); ++i) {
      const bool next_leaf = fabric[nics_[i].endpoint].leaf != fabric[nics_[i - 1].endpoint].leaf;
      nics_[i].group = nics_[i - 1].group + (next_leaf ? 1 : 0);
    }
  } else {
    std::ranges::sort(nics_, natural_less, &Nic::host);
  }
  groups_.resize(nics_.back().group + 1);
  for (const NicId nic : ids<NicId>(nics_)) groups_[nics_[nic].group].push_back(nic);
  if (has_leaves_ && allocation.network()->routing().model() != RoutingModel::even_split) {
    network_ = allocation.network();
    find_crossings(random);
  }
}

void ProbeMap::find_crossings(coll::Random& random) {
  constexpr std::size_t kept = 24;
  crossings_.resize(network_->fabric().links().size());
  std::vector<std::size_t> seen(crossings_.size());
  Route route;
  for (int group = 0; group < std::ssize(groups_); ++group) {
    for (const NicId to : ids<NicId>(nics_)) {
      const auto from =
          std::ranges::find_if(groups_[group], [&](NicId s) { return nics_[s].host != nics_[to].host; });
      if (from == groups_[group].end() || nics_[to].group == group) continue;
      routes_ =
          std::min(routes_, network_->routing().trace(nics_[*from].endpoint, nics_[to].endpoint, route));
      for (const Hop& hop : route) {
        if (!network_->fabric().joins_switches(hop.link)) continue;
        std::vector<Crossing>& sample = crossings_[hop.link];
        const std::size_t place = random.below(++seen[hop.link]);
        if (sample.size() < kept) {
          sample.push_back({group, to});
        } else if (place < kept) {
          sample[place] = {group, to};
        }
      }
    }
  }
}

Path ProbeMap::path(NicId from, NicId to) const {
  Path path{from, to, {sender(from), receiver(to)}};
  if (network_ == nullptr) return path;
  Route route;
  network_->routing().trace(nics_[from].endpoint, nics_[to].endpoint, route);
  for (const Hop& hop : route) {
    if (network_->fabric().joins_switches(hop.link)) path.parts.emplace_back((2 * size()) + hop.link);
  }
  return path;
}

bool ProbeMap::are_near(NicId a, NicId b) const {
  return has_leaves_ ? nics_[a].group == nics_[b].group : std::abs(a - b) == 1;
}

std::vector<Path> ProbeMap::paths_across(Part part, coll::Random& random) const {
  constexpr int tries = 16;
  std::vector<Path> paths;
  const auto add = [&](NicId from, NicId to) {
    if (nics_[from].host != nics_[to].host) paths.push_back(path(from, to));
  };
  const auto any_of = [&](int group) { return groups_[group][random.below(groups_[group].size())]; };
  const NicId own = nic(part);
  const auto add_partner = [&](NicId other) { part == sender(own) ? add(own, other) : add(other, own); };
  for (int i = 0; i < tries; ++i) {
    if (is_link(part)) {
      const std::vector<Crossing>& sample = crossings_[link(part)];
      const Crossing& crossing = sample[random.below(sample.size())];
      add(any_of(crossing.group), crossing.to);
    } else if (i < 2) {
      add_partner(NicId(coll::wrap(own + (i == 0 ? 1 : -1), size())));
    } else {
      add_partner(i % 2 == 0 ? any_of(nics_[own].group) : NicId(random.below(nics_.size())));
    }
  }
  random.shuffle(paths);
  return paths;
}

}  // namespace fabricprobe
