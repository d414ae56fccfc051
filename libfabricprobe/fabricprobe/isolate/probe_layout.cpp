// The parts of a probe map as the judge sees them: what each should carry, and which belong together.

#include <algorithm>
#include <array>
#include <tuple>

#include "fabricprobe/base/statistics.hpp"
#include "fabricprobe/isolate/probe_map.hpp"

namespace fabricprobe {

class ProbeMap::LayoutBuilder {
 public:
  explicit LayoutBuilder(ProbeMap& map) : map_(map) {}

  void build() {
    Tally<double> rates;
    for (const NicId nic : ids<NicId>(map_.nics_)) {
      add_adapter(nic);
      rates.add(map_.nics_[nic].expected_gbs.value);
    }
    const auto usual = std::ranges::find(map_.nics_, rates.commonest(),
                                         [](const Nic& nic) { return nic.expected_gbs.value; });
    usual_adapter_ = map_.layout_.parts[part(NicId(usual - map_.nics_.begin()), sending)];

    if (map_.has_routes()) map_.part_of_link_.assign(fabric().links().size(), {});
    for (const auto& [link, crossings] : map_.crossings_) add_link(link);
    for (const std::vector<int>& ancestry : map_.ancestry_) {
      for (const int node : ancestry) add_trunks(node);
    }
    map_.shared_by_.resize(map_.links_.size());
    add_buses();
    add_switches();
  }

 private:
  using Kind = Component::Kind;
  /// Which of a component's families is meant.
  enum Ports : std::uint8_t { all_in, all_out, hosts_in, hosts_out, each_side };

  [[nodiscard]] const Fabric& fabric() const { return map_.network_->fabric(); }

  ComponentId component(Kind kind, double key, const std::string& name = "", int rail = 0) {
    const auto [known, is_new] = components_.try_emplace({kind, key, rail}, map_.components_.size());
    if (is_new) map_.components_.push_back({kind, name});
    return known->second;
  }

  FamilyId family(ComponentId owner, int which) {
    const auto [known, is_new] = families_.try_emplace({owner, which}, map_.layout_.families.size());
    if (is_new) map_.layout_.families.push_back(owner);
    return known->second;
  }

  /// Where the topology merges the rails, each may have a switch of its own under that name.
  ComponentId switch_of(NodeId node, int rail) {
    return component(Kind::switch_chip, node, fabric()[node].name, map_.merges_rails() ? rail : 0);
  }

  FamilyId ports_of(NodeId node, Ports which, int rail = 0) { return family(switch_of(node, rail), which); }

  PartId add(Part part, LinkId link = {}) {
    map_.layout_.parts.push_back(std::move(part));
    map_.links_.push_back(link);
    return PartId(map_.links_.size() - 1);
  }

  void add_adapter(NicId nic) {
    const Nic& own = map_.nics_[nic];
    const ComponentId same_rate = component(Kind::all_adapters, own.expected_gbs.value, "", own.rail);
    for (const Side side : {sending, receiving, both_ways}) {
      const FamilyId peers = family(same_rate, each_side + +side);
      Part made{component(Kind::adapter, nic, own.name()), own.expected_gbs, peers, {peers}};
      if (made.expected.assumed()) made.expected.value = 1;
      if (side == both_ways) {
        made.expected.value *= 2;
        made.role = Part::Role::optional;
      } else if (map_.is_placed(nic)) {
        const NodeId leaf(map_.ancestry_[own.group].front());
        // Two cables on one leaf may well fail alike by chance, but hardly more.
        if (map_.groups_[own.group].size() > 2)
          made.families.push_back(ports_of(leaf, side == sending ? hosts_in : hosts_out, own.rail));
        made.families.push_back(ports_of(leaf, side == sending ? all_in : all_out, own.rail));
      }
      add(std::move(made));
    }
  }

  /// A cable of unknown rate is taken to be as fast as the usual adapter.
  Part between_switches(ComponentId component, const Known<double>& gbs, FamilyId same_rate) const {
    if (gbs.assumed()) return {component, {usual_adapter_.expected.value}, usual_adapter_.peers};
    return {component, gbs, same_rate};
  }

  void add_link(LinkId link) {
    const Known<double> gbs = map_.link_rates_(link);
    const FamilyId same_rate =
        family(component(Kind::all_links, gbs.value), each_side + (fabric().is_uplink(link) ? 0 : 1));
    Part made = between_switches(component(Kind::cable, std::min(link, reverse(link))), gbs, same_rate);
    made.families = {same_rate, ports_of(fabric()[link].from, all_out), ports_of(fabric()[link].to, all_in)};
    map_.part_of_link_[link] = add(std::move(made), link);
  }

  /// A flow takes one of a switch's uplinks, so it should get at least what the slowest carries.
  void add_trunks(int node) {
    if (map_.part_of_trunk_.contains(2 * node)) return;
    Known<double> slowest;
    for (const LinkId link : node >= 0 ? fabric()[NodeId(node)].links : std::vector<LinkId>()) {
      const Known<double> gbs = fabric().is_uplink(link) ? map_.link_rates_(link) : Known<double>();
      if (!gbs.assumed() && (slowest.assumed() || gbs.value < slowest.value)) slowest = gbs;
    }
    const ComponentId uplinks = component(Kind::uplinks, node, node >= 0 ? fabric()[NodeId(node)].name : "");
    Part made = between_switches(uplinks, slowest, family(uplinks, each_side));
    made.role = Part::Role::hidden;
    for (const int trunk : {2 * node, (2 * node) + 1}) map_.part_of_trunk_[trunk] = add(made);
  }

  /// `kind` is the family of all that are like it.
  void add_shared(ComponentId component, FamilyId kind, const std::vector<PartId>& ports) {
    if (ports.size() < 2) return;
    Part made{component, {0, Origin::read}, kind, {kind}, Part::Role::shared};
    for (const PartId port : ports) made.expected.value += map_.layout_.parts[port].expected.value;
    const PartId shared = add(std::move(made));
    for (const PartId port : ports) map_.shared_by_[port].push_back(shared);
    map_.ports_of_[shared] = ports;
  }

  /// A PCIe link has a rate for each direction, and memory has one for both together.
  void add_buses() {
    std::map<std::pair<std::string, std::string>, std::array<std::vector<PartId>, sides>> buses;
    for (const NicId nic : ids<NicId>(map_.nics_)) {
      for (const std::string& bus : map_.nics_[nic].buses) {
        for (const Side side : {sending, receiving}) {
          for (const Side use : {side, both_ways})
            buses[{map_.nics_[nic].host, bus}].at(use).push_back(part(nic, side));
        }
      }
    }
    for (int number = 0; const auto& [name, ports] : buses) {
      const ComponentId bus = component(Kind::bus, number++, name.second);
      const ComponentId alike = component(Kind::all_buses, static_cast<double>(ports[sending].size()));
      for (const Side side : {sending, receiving, both_ways})
        add_shared(bus, family(alike, side), ports.at(side));
    }
  }

  void add_switches() {
    std::map<ComponentId, std::vector<PartId>> ports;
    for (const NicId nic : ids<NicId>(map_.nics_)) {
      if (!map_.is_placed(nic)) continue;
      const Nic& own = map_.nics_[nic];
      std::vector<PartId>& leaf = ports[switch_of(NodeId(map_.ancestry_[own.group].front()), own.rail)];
      leaf.insert(leaf.end(), {part(nic, sending), part(nic, receiving)});
    }
    for (const auto& [link, crossings] : map_.crossings_) {
      // A leaf sees all its flows at its hosts' ports.
      if (std::ranges::count(fabric().leaves(), fabric()[link].to) == 0)
        ports[switch_of(fabric()[link].to, 0)].push_back(map_.part_of_link_[link]);
    }
    for (const auto& [chip, own] : ports) add_shared(chip, family(component(Kind::all_switches, 0), 0), own);
  }

  ProbeMap& map_;
  Part usual_adapter_;
  std::map<std::tuple<Kind, double, int>, ComponentId> components_;
  std::map<std::pair<ComponentId, int>, FamilyId> families_;
};

void ProbeMap::lay_out() {
  layout_ = {};
  components_.clear();
  links_.clear();
  part_of_trunk_.clear();
  shared_by_.clear();
  ports_of_.clear();
  LayoutBuilder(*this).build();
}

}  // namespace fabricprobe
