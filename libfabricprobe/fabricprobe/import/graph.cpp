#include "fabricprobe/import/graph.hpp"

#include <algorithm>
#include <climits>
#include <numeric>
#include <set>
#include <tuple>
#include <unordered_map>

#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/import/test.hpp"

namespace fabricprobe::nccl {
namespace {

using LoggedTree = std::map<int, TreeNode>;

constexpr std::size_t most_connections = 1U << 21U;  // 32 MB.

bool has_child(const TreeNode& joint, int rank) {
  return std::ranges::find(joint.children, rank) != joint.children.end();
}

/// A contradiction between a rank and its neighbours, and the other rank. One that logged nothing contradicts
/// nobody.
std::pair<std::string, int> contradiction(const LoggedTree& tree, int rank, const TreeNode& joint) {
  if (!joint.halves_agree)
    return {fmt::format("rank {} has other neighbours going up than coming down", rank), rank};
  if (const auto above = tree.find(joint.parent); above != tree.end() && !has_child(above->second, rank)) {
    return {
        fmt::format("rank {} names {} as its parent, which does not name it as a child", rank, joint.parent),
        joint.parent};
  }
  for (const int child : joint.children) {
    if (const auto below = tree.find(child); below != tree.end() && below->second.parent != rank) {
      return {
          fmt::format("rank {} names {} as a child, whose parent is {}", rank, child, below->second.parent),
          child};
    }
  }
  return {};
}

NetDevice device_from(const std::vector<std::string>& names, const DeviceList& list) {
  NetDevice device{.name = fmt::format("{}", fmt::join(names, "+"))};
  for (const std::string& name : names) device.ports.push_back(list.ports.at(name));
  return device;
}

/// Virtual devices are numbered after the listed ones, and only NCCL_DEBUG_SUBSYS=NET says what they are.
/// NCCL makes one of the two ports of a card, and some versions one of each single port too. `highest` is the
/// highest number in use, which shows how many there are at least.
NetDevice numbered_device(const DeviceList& list, int number, int highest) {
  if (const auto known = list.devices.find(number); known != list.devices.end())
    return device_from(known->second, list);
  const int made = highest + 1 - list.listed;
  const int width = 2 * made <= list.listed ? 2 : 1;
  NetDevice device;
  if (made <= list.listed) {
    std::vector<std::string> names;
    for (int i = 0; i < width; ++i)
      std::ranges::copy(list.devices.at(((number - list.listed) * width) + i), std::back_inserter(names));
    device = device_from(names, list);
  }
  device.guessed = made != list.listed;
  if (device.guessed) device.name = fmt::format("virtual device {}", number);
  return device;
}

class Assembler {
 public:
  Assembler(const Graph& graph, const std::map<int, RankProcess>& ranks) : graph_(&graph), ranks_(&ranks) {
    std::unordered_map<std::string, int> places;
    for (const std::string& host : hosts_of(ranks)) {
      places[host] = static_cast<int>(wiring_.hosts.size());
      wiring_.hosts.push_back({.name = host});
    }
    for (const auto& [rank, process] : ranks) host_of_[rank] = places[process.host];
    wiring_.ranks = static_cast<int>(ranks.size());
    wiring_.one_adapter = graph.one_adapter;
    wiring_.several_communicators = graph.several_communicators;
    wiring_.overflowed = graph.overflowed;
  }

  Wiring assemble() {
    for (const ConnectionLine& line : graph_->connections)
      highest_device_ = std::max<int>(highest_device_, line.device);
    for (const auto& [rank, process] : *ranks_) list_devices(rank, process);
    count_connections();
    if (graph_->several_communicators) return wiring_;
    find_domains();
    for (const auto& [channel, tree] : graph_->trees) {
      wiring_.trees.push_back(check(channel, tree));
      add_tree_flows(channel, tree);
    }
    add_ring_flows();
    for (const auto* flows : {&wiring_.ring_flows, &wiring_.tree_flows}) {
      for (const ChannelFlow& flow : *flows) wiring_.channels = std::max(wiring_.channels, flow.channel + 1);
    }
    wiring_.channels = std::max(
        {wiring_.channels, static_cast<int>(graph_->trees.size()), static_cast<int>(graph_->rings.size())});
    return wiring_;
  }

 private:
  [[nodiscard]] int host_of(int rank) const {
    const auto found = host_of_.find(rank);
    return found == host_of_.end() ? -1 : found->second;
  }

  [[nodiscard]] bool crosses(int a, int b) const {
    return host_of(a) >= 0 && host_of(b) >= 0 && host_of(a) != host_of(b);
  }

  [[nodiscard]] bool needs_network(int a, int b) const {
    return crosses(a, b) && wiring_.node_of(host_of(a)) != wiring_.node_of(host_of(b));
  }

  // Hosts that an edge joins without the network are one NVLink domain.
  void find_domains() {
    std::vector<int> leaders(wiring_.hosts.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader = [&](int host) {
      while (leaders[host] != host) host = leaders[host] = leaders[leaders[host]];
      return host;
    };
    for (const ConnectionLine& line : graph_->connections) {
      if (line.end != ConnectionLine::End::local || !crosses(line.from, line.to)) continue;
      const int a = leader(host_of(line.from));
      const int b = leader(host_of(line.to));
      leaders[std::max(a, b)] = std::min(a, b);
    }
    for (int host = 0; host < std::ssize(leaders); ++host) {
      const int first = leader(host);
      if (first != host) wiring_.hosts[first].domain = wiring_.hosts[host].domain = first;
    }
  }

  int place_of(int host, NetDevice device) {
    std::vector<NetDevice>& devices = wiring_.hosts[host].devices;
    const auto [place, added] = places_.try_emplace({host, device.name}, static_cast<int>(devices.size()));
    if (added) devices.push_back(std::move(device));
    return place->second;
  }

  // A process whose own list the log lacks is taken to have that of another on its host.
  void list_devices(int rank, const RankProcess& process) {
    // libfabric numbers its devices in its own way, and lists none.
    if (contains(graph_->network, "Libfabric") || contains(graph_->network, "OFI")) return;
    const std::string kind = graph_->network == "Socket" ? "Socket" : "IB";
    const std::string host = host_key(process.host);
    auto found = graph_->devices.find({kind, host, process.pid});
    if (found == graph_->devices.end()) found = graph_->devices.lower_bound({kind, host, INT_MIN});
    if (found == graph_->devices.end() || std::get<0>(found->first) != kind ||
        std::get<1>(found->first) != host || found->second.devices.empty())
      return;
    lists_[rank] = &found->second;
    for (const auto& [number, names] : found->second.devices) {
      const auto [place, added] = place_by_number_.try_emplace({host_of(rank), &found->second, number});
      if (!added) break;
      place->second = place_of(host_of(rank), device_from(names, found->second));
    }
  }

  /// Its place among those of its host. Without a list, that is its number.
  int device_of(const ConnectionLine& line) {
    const int rank = line.end == ConnectionLine::End::send ? line.from : line.to;
    const auto list = lists_.find(rank);
    if (list == lists_.end() || line.device < 0) return line.device;
    const auto [place, added] = place_by_number_.try_emplace({host_of(rank), list->second, line.device});
    if (added)
      place->second = place_of(host_of(rank), numbered_device(*list->second, line.device, highest_device_));
    return place->second;
  }

  // Sorting has put an edge's send just before its receive.
  void count_connections() {
    const auto edge = [](const ConnectionLine& c) {
      return std::tuple(c.from, c.to, c.channel, c.point_to_point);
    };
    const ConnectionLine* last = nullptr;
    std::set<int> heard;
    for (const ConnectionLine& line : graph_->connections) {
      heard.insert(line.end == ConnectionLine::End::receive ? line.to : line.from);
      if (line.end == ConnectionLine::End::local) {
        ++wiring_.local_edges;
        wiring_.staged_edges += line.gpudirect ? 0 : 1;
        wiring_.nvlink_edges += !graph_->several_communicators && crosses(line.from, line.to) ? 1 : 0;
        continue;
      }
      if (last == nullptr || edge(*last) != edge(line)) {
        ++wiring_.network_edges;
        ++wiring_.unpaired_edges;
      } else if (last->end != line.end) {
        --wiring_.unpaired_edges;
      }
      last = &line;
      credit(line);
    }
    for (const auto& [rank, host] : host_of_)
      wiring_.hosts[host].silent_ranks += heard.contains(rank) ? 0 : 1;
  }

  void credit(const ConnectionLine& line) {
    const int place = host_of(line.end == ConnectionLine::End::send ? line.from : line.to);
    if (place < 0) return;
    HostWiring& host = wiring_.hosts[place];
    ++host.network_lines;
    host.gpudirect_lines += line.gpudirect ? 1 : 0;
    const int device = device_of(line);
    if (device < 0 || line.end != ConnectionLine::End::send) return;
    if (device >= std::ssize(host.devices)) host.devices.resize(device + 1);
    ++host.devices[device].sends;
    host.devices[device].peer_sends += line.point_to_point ? 1 : 0;
  }

  [[nodiscard]] TreeCheck check(int channel, const LoggedTree& tree) const {
    TreeCheck result{.channel = channel, .ranks = static_cast<int>(tree.size())};
    const auto complain = [&](const std::string& problem, int a, int b) {
      if (!result.problem.empty() || problem.empty()) return;
      result.problem = problem;
      for (const int host : std::set{host_of(a), host_of(b)}) {
        if (host >= 0) result.hosts.push_back(host);
      }
    };
    std::vector<std::pair<int, int>> reached;  // A rank and its depth.
    for (const auto& [rank, joint] : tree) {
      const auto [problem, other] = contradiction(tree, rank, joint);
      complain(problem, rank, other);
      result.crossings += crosses(rank, joint.parent) ? 1 : 0;
      if (!tree.contains(joint.parent)) reached.emplace_back(rank, 0);
      if (joint.parent >= 0) continue;
      if (result.root >= 0)
        complain(fmt::format("ranks {} and {} are both roots", result.root, rank), result.root, rank);
      result.root = rank;
    }
    if (!result.problem.empty()) return result;
    for (std::size_t i = 0; i < reached.size() && reached.size() <= tree.size(); ++i) {
      const auto [rank, depth] = reached[i];
      result.depth = std::max(result.depth, depth);
      for (const int child : tree.at(rank).children) {
        if (tree.contains(child)) reached.emplace_back(child, depth + 1);
      }
    }
    if (reached.size() != tree.size()) complain("some ranks form a cycle, or are named twice", -1, -1);
    return result;
  }

  ChannelFlow flow_between(int from, int to, int channel) {
    ChannelFlow flow{.channel = channel, .from = host_of(from), .to = host_of(to)};
    const std::vector<ConnectionLine>& lines = graph_->connections;
    const ConnectionLine first{from, to, static_cast<std::int16_t>(channel), false,
                               ConnectionLine::End::send};
    for (auto line = std::ranges::lower_bound(lines, first);
         line != lines.end() && line->from == from && line->to == to && line->channel == channel; ++line) {
      if (line->point_to_point || line->end == ConnectionLine::End::local) continue;
      (line->end == ConnectionLine::End::send ? flow.from_device : flow.to_device) = device_of(*line);
    }
    return flow;
  }

  void add_tree_flows(int channel, const LoggedTree& tree) {
    for (const auto& [rank, joint] : tree) {
      if (!needs_network(rank, joint.parent)) continue;
      wiring_.tree_flows.push_back(flow_between(rank, joint.parent, channel));
      wiring_.tree_flows.push_back(flow_between(joint.parent, rank, channel));
    }
  }

  [[nodiscard]] bool in_tree(const ConnectionLine& line) const {
    const auto tree = graph_->trees.find(line.channel);
    if (tree == graph_->trees.end()) return false;
    const auto joint = tree->second.find(line.from);
    return joint != tree->second.end() &&
           (joint->second.parent == line.to || has_child(joint->second, line.to));
  }

  // The printed order is cut at about 20 ranks, and connection lines do not say whether they serve a ring or
  // a tree. But NCCL joins each node to the next, so past the cut the ring's edge is the one that does so.
  void add_ring_flows() {
    std::map<std::pair<int, int>, std::pair<int, int>> exits;  // By channel and node: the two ranks.
    std::set<int> nodes;
    for (int host = 0; host < std::ssize(wiring_.hosts); ++host) nodes.insert(wiring_.node_of(host));
    const auto node_of = [&](int rank) { return wiring_.node_of(host_of(rank)); };
    for (const ConnectionLine& line : graph_->connections) {
      if (line.end == ConnectionLine::End::local || line.point_to_point || !needs_network(line.from, line.to))
        continue;
      const auto next = nodes.upper_bound(node_of(line.from));
      if (node_of(line.to) != (next == nodes.end() ? 0 : *next)) continue;
      const auto [exit, added] = exits.try_emplace({line.channel, node_of(line.from)}, line.from, line.to);
      if (!added && !in_tree(line)) exit->second = {line.from, line.to};
    }
    for (const auto& [channel, order] : graph_->rings) {
      const bool whole = order.size() == ranks_->size();
      for (std::size_t i = 0; i + (whole ? 0 : 1) < order.size(); ++i) {
        const int next = order[(i + 1) % order.size()];
        if (needs_network(order[i], next)) exits[{channel, node_of(order[i])}] = {order[i], next};
      }
    }
    for (const auto& [where, edge] : exits)
      wiring_.ring_flows.push_back(flow_between(edge.first, edge.second, where.first));
  }

  const Graph* graph_;
  const std::map<int, RankProcess>* ranks_;
  std::unordered_map<int, int> host_of_;
  std::unordered_map<int, const DeviceList*> lists_;  ///< By rank.
  // Devices' places on a host, by the host and then their names or numbers.
  std::map<std::pair<int, std::string>, int> places_;
  std::map<std::tuple<int, const DeviceList*, int>, int> place_by_number_;
  int highest_device_ = 0;
  Wiring wiring_;
};

}  // namespace

void Graph::drop_repeats() {
  std::ranges::sort(connections);
  connections.erase(std::ranges::unique(connections).begin(), connections.end());
}

void Graph::add(const ConnectionLine& connection) {
  if (overflowed) return;
  if (connections.size() == most_connections) {
    drop_repeats();
    overflowed = connections.size() > most_connections / 2;
  }
  if (!overflowed) connections.push_back(connection);
}

GpuDirect gpudirect_of(const Wiring& wiring) {
  GpuDirect sum;
  for (const HostWiring& host : wiring.hosts) {
    sum.lines += host.network_lines;
    sum.direct += host.gpudirect_lines;
  }
  return sum;
}

Wiring wiring_of(Graph graph, const std::map<int, RankProcess>& ranks) {
  graph.drop_repeats();
  return Assembler(graph, ranks).assemble();
}

std::vector<std::string> hosts_of(const std::map<int, RankProcess>& ranks) {
  std::vector<std::string> hosts;
  std::set<std::string_view> seen;
  for (const auto& [rank, process] : ranks) {
    if (seen.insert(process.host).second) hosts.push_back(process.host);
  }
  return hosts;
}

}  // namespace fabricprobe::nccl
