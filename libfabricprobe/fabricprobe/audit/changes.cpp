#include "fabricprobe/audit/audit.hpp"

#include <map>
#include <optional>
#include <set>

#include "fabricprobe/audit/checks.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/topology/table_routing.hpp"

namespace fabricprobe {
namespace {

class SnapshotDiff {
 public:
  SnapshotDiff(const Fabric& before, const Fabric& now)
      : before_(before), now_(now), successors_(before.links().size()) {
    for (const NodeId id : ids<NodeId>(now.nodes())) by_name_.emplace(now[id].name, id);
    for (const Endpoint& endpoint : before.endpoints()) port_guids_[endpoint.uplink] = endpoint.port_guid;
    if (before.has_guids() != now.has_guids()) {
      throw InputError("{} and {} cannot be compared: only one of them has real ports and GUIDs",
                       before.source(), now.source());
    }
  }

  std::vector<Change> cable_changes() {
    std::set<LinkId> accounted;
    std::set<LinkId> gone;
    for (const NodeId id : ids<NodeId>(before_.nodes())) {
      const Node& node = before_[id];
      if (node.is_switch() && !node.links.empty() && !start_now(node.links[0]))
        add_switch("switch-removed", before_, id, "gone", gone);
    }
    std::set<NodeId> kept;
    for (const Node& node : before_.nodes())
      kept.insert(node.links.empty() ? NodeId() : start_now(node.links[0]).value_or(NodeId()));
    for (const LinkId cable : ids<LinkId>(before_.links())) {
      if (cable != cable_of(before_, cable) || before_[cable].assumed || gone.contains(cable)) continue;
      if (const auto link = compare(cable)) accounted.insert(cable_of(now_, *link));
    }
    if (accounted.empty())
      throw InputError("{} is from another fabric: it has no cable in common with {}", before_.source(),
                       now_.source());
    for (const NodeId id : ids<NodeId>(now_.nodes())) {
      if (now_[id].is_switch() && !now_[id].links.empty() && !kept.contains(id))
        add_switch("switch-added", now_, id, "new", accounted);
    }
    for (const LinkId cable : ids<LinkId>(now_.links())) {
      if (cable == cable_of(now_, cable) && !now_[cable].assumed && !accounted.contains(cable))
        add("cable-added", now_, cable, " is new");
    }
    return std::move(changes_);
  }

  /// Call after `cable_changes`.
  [[nodiscard]] std::optional<Change> route_changes(const TableRouting& old_routes,
                                                    const TableRouting& new_routes) const {
    std::map<LinkId, EndpointId> by_uplink;
    for (const EndpointId id : ids<EndpointId>(now_.endpoints())) by_uplink[now_[id].uplink] = id;
    std::size_t compared = 0;
    std::size_t changed = 0;
    Route was;
    Route is;
    for (const EndpointId to : ids<EndpointId>(before_.endpoints())) {
      const auto new_to = by_uplink.find(successors_[before_[to].uplink]);
      for (const NodeId leaf : before_.leaves()) {
        const EndpointId from = before_[leaf].endpoints[0];
        const auto new_from = by_uplink.find(successors_[before_[from].uplink]);
        if (leaf == before_[to].leaf || new_from == by_uplink.end() || new_to == by_uplink.end()) continue;
        if (old_routes.follow(from, to, was) == TableRouting::Outcome::no_table ||
            new_routes.follow(new_from->second, new_to->second, is) == TableRouting::Outcome::no_table)
          continue;
        ++compared;
        changed += std::ranges::equal(
                       was, is, {}, [&](const Hop& hop) { return successors_[hop.link]; }, &Hop::link)
                       ? 0
                       : 1;
      }
    }
    if (changed == 0) return std::nullopt;
    return Change{.what = "routes-changed",
                  .description = fmt::format("{} of the {} routes from a leaf to an adapter take other links",
                                             changed, compared)};
  }

 private:
  /// The node that an old link's start has become. Some formats know an adapter only by its port's GUID.
  [[nodiscard]] std::optional<NodeId> start_now(LinkId link) const {
    const Node& node = before_[before_[link].from];
    if (before_.has_guids()) {
      if (const auto port = port_guids_.find(link); port != port_guids_.end() && now_.find_node(port->second))
        return now_.find_node(port->second);
      if (const auto same = now_.find_node(node.guid)) return same;
    }
    const auto named = by_name_.find(node.name);
    return named == by_name_.end() ? std::nullopt : std::optional(named->second);
  }

  /// Returns what has become of the cable, if anything.
  std::optional<LinkId> compare(LinkId cable) {
    const auto start = start_now(cable);
    const auto link = start ? now_.find_link(*start, before_[cable].port) : std::nullopt;
    if (!link) {
      add("cable-removed", before_, cable,
          start ? " is gone" : fmt::format(" is gone, and {} with it", before_[before_[cable].from].name))
          .for_the_worse = true;
      return std::nullopt;
    }
    const bool same_port = !before_.has_guids() || now_[reverse(*link)].port == before_[reverse(cable)].port;
    if (start_now(reverse(cable)) != now_[*link].to || !same_port) {
      add("cable-moved", now_, *link, " used to end at " + before_.name(reverse(cable)));
      return link;
    }
    successors_[cable] = *link;
    successors_[reverse(cable)] = reverse(*link);
    const CableRate& was = before_[cable].rate;
    const CableRate& is = now_[*link].rate;
    if (was.known() && is.known() && was != is) {
      add("rate-changed", now_, *link, fmt::format(" went from {} to {}", was.name(), is.name()))
          .for_the_worse = is.gbs < was.gbs;
    }
    const Node& old_node = before_[before_[cable].from];
    if (!old_node.is_switch() && old_node.description != now_[*start].description) {
      add("renamed", now_, *link, fmt::format(" used to be called '{}'", old_node.description));
    }
    return link;
  }

  /// One change stands for all its cables, which are added to `cables`.
  void add_switch(const char* what, const Fabric& fabric, NodeId id, const char* state,
                  std::set<LinkId>& cables) {
    Change change{.what = what,
                  .hosts = hosts_below(fabric, id),
                  .for_the_worse = &fabric == &before_,
                  .switches = {fabric[id].name}};
    for (const LinkId link : fabric[id].links) {
      cables.insert(cable_of(fabric, link));
      change.links.push_back(fabric.name(reverse(link)));
    }
    change.description = fmt::format("the switch {} is {}, with its {}", fabric[id].name, state,
                                     counted(change.links.size(), "cable"));
    changes_.push_back(std::move(change));
  }

  Change& add(const char* what, const Fabric& fabric, LinkId cable, const std::string& predicate) {
    Finding about = cable_finding(fabric, cable, "missing-cable");
    return changes_.emplace_back(
        Change{what, std::move(about.links), std::move(about.hosts), about.evidence + predicate});
  }

  const Fabric& before_;
  const Fabric& now_;
  std::map<std::string, NodeId> by_name_;
  std::map<LinkId, Guid> port_guids_;
  std::vector<LinkId> successors_;  ///< By old link, if it is unchanged.
  std::vector<Change> changes_;
};

}  // namespace

std::vector<Change> compare_snapshots(const Network& before, const Network& now) {
  SnapshotDiff comparison(before.fabric(), now.fabric());
  std::vector<Change> changes = comparison.cable_changes();
  const auto* old_routes = dynamic_cast<const TableRouting*>(&before.routing());
  const auto* new_routes = dynamic_cast<const TableRouting*>(&now.routing());
  if (old_routes != nullptr && new_routes != nullptr) {
    if (auto change = comparison.route_changes(*old_routes, *new_routes))
      changes.push_back(std::move(*change));
  }
  return changes;
}

}  // namespace fabricprobe
