#include "fabricprobe/import/graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>

#include "fabricprobe/base/hostlist.hpp"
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
    for (const auto& [rank, process] : *ranks_) name_devices(rank, process);
    count_connections();
    if (graph_->several_communicators) return wiring_;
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

  // Device numbers are a process's own: with NCCL_IB_HCA set for each rank, all call their adapter 0.
  void name_devices(int rank, const RankProcess& process) {
    const auto listed = graph_->devices.find({host_key(process.host), process.pid});
    if (listed == graph_->devices.end()) return;
    std::vector<NetDevice>& devices = wiring_.hosts[host_of(rank)].devices;
    for (const std::string& name : listed->second) {
      const auto place = std::ranges::find(devices, name, &NetDevice::name) - devices.begin();
      if (place == std::ssize(devices)) devices.push_back({name});
      renumbered_[rank].push_back(static_cast<int>(place));
    }
  }

  [[nodiscard]] int device_of(const ConnectionLine& line) const {
    const auto own = renumbered_.find(line.end == ConnectionLine::End::send ? line.from : line.to);
    return own != renumbered_.end() && line.device >= 0 && line.device < std::ssize(own->second)
               ? own->second[line.device]
               : line.device;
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

  [[nodiscard]] ChannelFlow flow_between(int from, int to, int channel) const {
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
      if (!crosses(rank, joint.parent)) continue;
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
    std::map<std::pair<int, int>, std::pair<int, int>> exits;  // By channel and host: the two ranks.
    const auto hosts = static_cast<int>(wiring_.hosts.size());
    for (const ConnectionLine& line : graph_->connections) {
      if (line.end == ConnectionLine::End::local || line.point_to_point || !crosses(line.from, line.to))
        continue;
      if (host_of(line.to) != (host_of(line.from) + 1) % hosts) continue;
      const auto [exit, added] = exits.try_emplace({line.channel, host_of(line.from)}, line.from, line.to);
      if (!added && !in_tree(line)) exit->second = {line.from, line.to};
    }
    for (const auto& [channel, order] : graph_->rings) {
      const bool whole = order.size() == ranks_->size();
      for (std::size_t i = 0; i + (whole ? 0 : 1) < order.size(); ++i) {
        const int next = order[(i + 1) % order.size()];
        if (crosses(order[i], next)) exits[{channel, host_of(order[i])}] = {order[i], next};
      }
    }
    for (const auto& [where, edge] : exits)
      wiring_.ring_flows.push_back(flow_between(edge.first, edge.second, where.first));
  }

  const Graph* graph_;
  const std::map<int, RankProcess>* ranks_;
  std::unordered_map<int, int> host_of_;
  std::unordered_map<int, std::vector<int>> renumbered_;  ///< By rank: its devices' places on the host.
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
