#include "fabricprobe/isolate/probe_map.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

/// The leaf and its first parent at each level, which all switches of one pod have in common.
std::vector<int> ancestry_of(const Fabric& fabric, NodeId leaf) {
  std::vector<int> line;
  for (NodeId here = leaf; here.valid();) {
    line.push_back(here);
    NodeId parent;
    for (const LinkId link : fabric[here].links) {
      if (fabric.is_uplink(link) && (!parent.valid() || fabric[link].to < parent)) parent = fabric[link].to;
    }
    here = parent;
  }
  return line;
}

/// Whether every routing must take these cables, since each is the only uplink of its lower switch.
bool is_the_only_way(const Fabric& fabric, const Route& route) {
  return std::ranges::all_of(route, [&](const Hop& hop) {
    if (!fabric.joins_switches(hop.link)) return true;
    const NodeId lower = fabric.is_uplink(hop.link) ? fabric[hop.link].from : fabric[hop.link].to;
    return std::ranges::count_if(fabric[lower].links, [&](LinkId link) { return fabric.is_uplink(link); }) ==
           1;
  });
}

}  // namespace

ProbeMap::ProbeMap(const Network* network, std::vector<Nic> nics, LinkRates link_rates, coll::Random& random)
    : network_(network), link_rates_(std::move(link_rates)), nics_(std::move(nics)) {
  for (Nic& nic : nics_) {
    if (!nic.endpoint.valid()) continue;
    const Node& leaf = network->fabric()[network->fabric()[nic.endpoint].leaf];
    // A block of Slurm's is no switch.
    if (leaf.is_switch() && !leaf.assumed) {
      knowledge_ = Knowledge::leaves;
    } else {
      nic.endpoint = {};
    }
  }
  // Inference that found no structure writes one switch, which stands for whatever there is.
  if (knowledge_ == Knowledge::leaves && network->inferred() && network->fabric().leaves().size() == 1)
    knowledge_ = Knowledge::nothing;
  std::ranges::sort(nics_, natural_less, &Nic::host);
  std::ranges::stable_sort(nics_, {}, &Nic::endpoint);  // Endpoints are numbered by leaf and port.
  const auto same_port = [](const Nic& a, const Nic& b) {
    return a.endpoint.valid() && a.endpoint == b.endpoint;
  };
  merges_rails_ = std::ranges::adjacent_find(nics_, same_port) != nics_.end();
  find_rails();
  find_groups();

  if (knowledge_ == Knowledge::leaves && !merges_rails_ && !network->fabric().port(LinkId(0)).assumed() &&
      !network->routing().spreads()) {
    knowledge_ = Knowledge::routes;
    try {
      find_crossings(random);
    } catch (const FaultError& broken_route) {
      distrust(broken_route.what());
    }
  }
  lay_out();
}

void ProbeMap::find_rails() {
  std::ranges::stable_sort(nics_, {}, &Nic::rail);
  for (const NicId nic : ids<NicId>(nics_)) {
    if (nic == 0 || nics_[nic].rail != nics_[nic - 1].rail) rails_.push_back({.first = nic});
    ++rails_.back().size;
  }
  for (Rail& rail : rails_) {
    const auto own = std::span(nics_).subspan(rail.first, rail.size);
    rail.name = std::ranges::min(own, natural_less, &Nic::host).adapter;
    if (!rail.name.empty() && !contains(rail.name, ":")) rail.name += ":1";
  }
}

void ProbeMap::find_groups() {
  groups_.clear();
  ancestry_.clear();
  for (const NicId nic : ids<NicId>(nics_)) {
    const Rail& rail = rail_of(nic);
    const int run = knowledge_ == Knowledge::nothing ? static_cast<int>(std::ceil(std::sqrt(rail.size))) : 1;
    std::vector<int> ancestry{-1 - rail.first - ((nic - rail.first) / run)};
    if (knowledge_ != Knowledge::nothing && nics_[nic].endpoint.valid())
      ancestry = ancestry_of(network_->fabric(), network_->fabric()[nics_[nic].endpoint].leaf);
    if (nic == rail.first || ancestry_.back() != ancestry) {
      ancestry_.push_back(ancestry);
      groups_.emplace_back();
    }
    nics_[nic].group = static_cast<int>(groups_.size()) - 1;
    groups_.back().push_back(nic);
  }
}

void ProbeMap::find_crossings(coll::Random& random) {
  constexpr std::size_t kept = 64;
  const Fabric& fabric = network_->fabric();
  std::vector<std::size_t> seen(fabric.links().size());
  Route route;
  for (int group = 0; group < std::ssize(groups_); ++group) {
    const NicId from = groups_[group].front();
    for (const NicId to : rail_of(from).nics()) {
      if (nics_[to].group == group || !is_placed(from) || !is_placed(to)) continue;
      const Origin origin = network_->routing().trace(nics_[from].endpoint, nics_[to].endpoint, route);
      assumes_routes_ = assumes_routes_ || (origin == Origin::assumed && !is_the_only_way(fabric, route));
      for (const Hop& hop : route) {
        if (!fabric.joins_switches(hop.link)) continue;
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

void ProbeMap::distrust(const std::string& contradiction) {
  distrusted_ =
      has_routes() ? fmt::format("the routes ({}) do not fit: {}", network_->routing().label(), contradiction)
                   : fmt::format("{} does not fit: {}", network_->fabric().source(), contradiction);
  knowledge_ = has_routes() ? Knowledge::leaves : Knowledge::nothing;
  assumes_routes_ = false;
  crossings_.clear();
  find_groups();
  lay_out();
}

std::string ProbeMap::name(PartId part) const {
  return is_nic(part) ? nics_[nic(part)].name() : network_->fabric().name(link(part));
}

std::string ProbeMap::name(Ends ends) const {
  return nics_[ends.first].name() + ">" + nics_[ends.second].name();
}

/// Adds the route's links, and says whether they are certain.
bool ProbeMap::follow_route(Path& path) const {
  thread_local Route route;
  const Origin origin = network_->routing().trace(nics_[path.from].endpoint, nics_[path.to].endpoint, route);
  for (const Hop& hop : route) {
    if (network_->fabric().joins_switches(hop.link)) path.parts.push_back(part_of_link_[hop.link]);
  }
  return origin != Origin::assumed || !assumes_routes_;
}

Path ProbeMap::path(Ends ends) const {
  const NicId from(ends.first);
  const NicId to(ends.second);
  Path path{from, to, {part(from, sending), part(to, receiving)}};
  const bool near = knowledge_ != Knowledge::nothing && nics_[from].group == nics_[to].group;
  if (near) {
    path.sure = !network_->inferred();
    return path;
  }

  const std::vector<int>& up = ancestry_[nics_[from].group];
  const std::vector<int>& down = ancestry_[nics_[to].group];
  for (std::size_t level = 0; level < std::min(up.size(), down.size()); ++level) {
    if (level == 0 || up[level] != down[level])
      path.trunks.insert(path.trunks.end(), {2 * up[level], (2 * down[level]) + 1});
  }
  path.unplaced = !is_placed(from) || !is_placed(to);
  path.hidden = path.unplaced || !has_routes();
  if (path.hidden) {
    for (const int trunk : path.trunks) path.parts.push_back(part_of_trunk_.at(trunk));
  } else {
    path.sure = follow_route(path);
  }
  return path;
}

std::vector<PartId> ProbeMap::shared_parts(const Path& path) const {
  std::vector<PartId> shared;
  for (const PartId port : path.parts) {
    for (const PartId part : shared_by_[port]) {
      if (std::ranges::count(shared, part) == 0) shared.push_back(part);
    }
  }
  return shared;
}

Path ProbeMap::round_trip(Ends ends) const {
  const Ends there = std::minmax(ends.first, ends.second);
  Path both = path(there);
  const Path back = path({there.second, there.first});
  both.parts.insert(both.parts.end(), back.parts.begin(), back.parts.end());
  both.sure &= back.sure;
  both.trunks.clear();  // Small messages do not slow each other.
  return both;
}

std::vector<Ends> ProbeMap::pairs_across(PartId part, coll::Random& random) const {
  // Enough that a link of eight times the hosts' rate finds its senders, even if most of them are slow.
  constexpr int draws = 96;
  const auto any_of = [&](const auto& items) { return items[random.below(items.size())]; };
  std::set<Ends> pairs;
  const bool shared = ports_of_.contains(part);
  for (const PartId port : shared ? ports_of(part) : std::vector<PartId>()) {
    constexpr int for_each_port = 12;
    std::ranges::copy(pairs_across(port, random) | std::views::take(for_each_port),
                      std::inserter(pairs, pairs.end()));
  }
  for (int draw = 0; draw < draws && !shared; ++draw) {
    if (!is_nic(part)) {
      const Crossing crossing = any_of(crossings_.at(link(part)));
      pairs.emplace(any_of(groups_[crossing.group]), crossing.to);
      continue;
    }
    const NicId own = nic(part);
    const auto& [name, first, size] = rail_of(own);
    NicId partner = draw % 3 == 0 ? NicId(first + random.below(size)) : any_of(groups_[nics_[own].group]);
    if (draw <= 2 * neighbours)
      partner = NicId(std::clamp<int>(own + draw - neighbours, first, first + size - 1));
    if (partner == own) continue;
    if (side(part) != receiving) pairs.emplace(own, partner);
    if (side(part) != sending) pairs.emplace(partner, own);
  }
  std::vector<Ends> shuffled(pairs.begin(), pairs.end());
  random.shuffle(shuffled);
  return shuffled;
}

}  // namespace fabricprobe
