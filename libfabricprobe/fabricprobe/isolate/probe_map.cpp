#include "fabricprobe/isolate/probe_map.hpp"

#include <algorithm>
#include <cmath>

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

}  // namespace

ProbeMap::ProbeMap(const Network* network, std::vector<Nic> nics, coll::Random& random)
    : network_(network), nics_(std::move(nics)), first_switch_(2 * size()) {
  const auto on_a_switch = [&](NicId nic) {
    return nics_[nic].endpoint.valid() && network->fabric()[leaf(nic)].is_switch();
  };
  if (network == nullptr || !std::ranges::all_of(ids<NicId>(nics_), on_a_switch)) {
    std::ranges::sort(nics_, natural_less, &Nic::host);
    find_groups();
    return;
  }

  const Fabric& fabric = network->fabric();
  // A block of Slurm's is no switch.
  if (!fabric[leaf(NicId(0))].assumed) knowledge_ = Knowledge::leaves;
  first_switch_ += static_cast<int>(fabric.links().size());
  switches_ = static_cast<int>(std::ranges::count_if(fabric.nodes(), &Node::is_switch));
  std::ranges::sort(nics_, {}, &Nic::endpoint);  // Endpoints are numbered by leaf and port.
  find_groups();
  if (fabric.port(LinkId(0)).assumed() || network->routing().spreads()) return;
  knowledge_ = Knowledge::routes;
  try {
    find_crossings(random);
  } catch (const FaultError& broken_route) {
    distrust(broken_route.what());
  }
}

void ProbeMap::find_groups() {
  const int run = static_cast<int>(std::ceil(std::sqrt(size())));
  for (const NicId nic : ids<NicId>(nics_)) {
    const bool by_leaf = switches_ > 0;
    if (nic == 0 || (by_leaf ? leaf(nic) != leaf(NicId(nic - 1)) : nic % run == 0)) {
      ancestry_.push_back(by_leaf ? ancestry_of(network_->fabric(), leaf(nic)) : std::vector{+nic});
      groups_.emplace_back();
    }
    nics_[nic].group = static_cast<int>(groups_.size()) - 1;
    groups_.back().push_back(nic);
  }
}

void ProbeMap::find_crossings(coll::Random& random) {
  constexpr std::size_t kept = 24;
  crossings_.resize(network_->fabric().links().size());
  std::vector<std::size_t> seen(crossings_.size());
  Route route;
  for (int group = 0; group < std::ssize(groups_); ++group) {
    for (const NicId to : ids<NicId>(nics_)) {
      if (nics_[to].group == group) continue;
      const EndpointId from = nics_[groups_[group].front()].endpoint;
      routes_ = std::min(routes_, network_->routing().trace(from, nics_[to].endpoint, route));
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

void ProbeMap::distrust(const std::string& contradiction) {
  distrusted_ =
      has_routes() ? fmt::format("the routes ({}) do not fit: {}", network_->routing().label(), contradiction)
                   : fmt::format("{} does not fit: {}", network_->fabric().source(), contradiction);
  knowledge_ = has_routes() ? Knowledge::leaves : Knowledge::nothing;
}

bool ProbeMap::needs_check(Part part) const {
  return is_nic(part) || (has_routes() && is_link(part) && !crossings_[link(part)].empty());
}

std::string ProbeMap::name(Part part) const {
  if (is_nic(part)) return nics_[nic(part)].name();
  return is_link(part) ? network_->fabric().name(link(part)) : network_->fabric()[node(part)].name;
}

Path ProbeMap::path(NicId from, NicId to) const {
  constexpr std::size_t most_parts = 24;  // There and back, over three levels.
  Path path{from, to};
  path.parts.reserve(most_parts);
  path.parts.assign({sender(from), receiver(to)});
  const std::vector<int>& up = ancestry_[nics_[from].group];
  const std::vector<int>& down = ancestry_[nics_[to].group];
  const bool near = this->near(from, to);
  for (std::size_t level = 0; !near && level < std::min(up.size(), down.size()); ++level) {
    if (level == 0 || up[level] != down[level])
      path.trunks.insert(path.trunks.end(), {2 * up[level], (2 * down[level]) + 1});
  }
  path.hidden = !near && !has_routes();
  if (knowledge_ == Knowledge::nothing) return path;

  path.parts.push_back(part_of(leaf(from)));
  if (path.hidden) path.parts.push_back(part_of(leaf(to)));
  if (path.hidden || near) return path;
  const Fabric& fabric = network_->fabric();
  thread_local Route route;
  network_->routing().trace(nics_[from].endpoint, nics_[to].endpoint, route);
  for (const Hop& hop : route) {
    if (fabric.joins_switches(hop.link))
      path.parts.insert(path.parts.end(), {Part((2 * size()) + hop.link), part_of(fabric[hop.link].to)});
  }
  return path;
}

Path ProbeMap::round_trip(NicId a, NicId b) const {
  Path both = path(std::min(a, b), std::max(a, b));
  std::ranges::copy(path(both.to, both.from).parts, std::back_inserter(both.parts));
  std::ranges::transform(both.parts, both.parts.begin(), whole);
  std::ranges::sort(both.parts);
  both.parts.erase(std::ranges::unique(both.parts).begin(), both.parts.end());
  both.trunks.clear();  // Small messages do not slow each other.
  return both;
}

std::vector<Path> ProbeMap::paths_across(Part part, coll::Random& random) const {
  constexpr int tries = 24;
  const auto any_of = [&](const auto& items) { return items[random.below(items.size())]; };
  std::vector<Part> ways{part};
  if (is_switch(part)) {
    ways.clear();
    for (const std::vector<NicId>& group : groups_) {
      if (leaf(group.front()) == node(part)) std::ranges::transform(group, std::back_inserter(ways), sender);
    }
    for (const LinkId link : network_->fabric()[node(part)].links) ways.emplace_back((2 * size()) + link);
  }
  std::erase_if(ways, [&](Part way) { return !needs_check(way); });

  std::vector<Path> paths;
  for (int i = 0; i < tries && !ways.empty(); ++i) {
    const Part way = any_of(ways);
    NicId from = nic(way);
    NicId to;
    if (is_link(way)) {
      const Crossing crossing = any_of(crossings_[link(way)]);
      std::tie(from, to) = std::pair(any_of(groups_[crossing.group]), crossing.to);
    } else {
      to = i % 3 == 0 ? any_of(groups_[nics_[from].group]) : NicId(random.below(nics_.size()));
      if (way == receiver(from)) std::swap(from, to);
    }
    if (from != to) paths.push_back(path(from, to));
  }
  return paths;
}

}  // namespace fabricprobe
