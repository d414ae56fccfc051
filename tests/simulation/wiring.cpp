#include "simulation/wiring.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <stdexcept>

namespace simulation {
namespace {

int guid(int node) {
  return 0x1000 + (2 * node);
}

int lid(int node) {
  return node + 1;
}

const char* speed_of(double gbs) {
  return std::map<double, const char*>{{12.5, "EDR"}, {25, "HDR"}, {50, "NDR"}, {100, "XDR"}}.at(gbs);
}

}  // namespace

Wiring::Wiring(const Shape& wanted) : shape(wanted) {
  for (int i = 0; i < adapters(); ++i)
    add_node(fmt::format("{} mlx5_{}", host_name(i / shape.rails), i % shape.rails), 0);
  std::vector<int> cores(shape.pods > 1 ? shape.uplinks * shape.leaves : 0);
  for (int i = 0; int& core : cores) core = add_node(fmt::format("core{}", i++), 3);
  for (int pod = 0; pod < shape.pods; ++pod) add_pod(pod, cores);

  for (int to = 0; to < adapters(); ++to) {
    const int host = to / shape.rails;
    for (Node& node : nodes) {
      const int turn = node.level == 1 ? host % shape.hosts : host / shape.hosts;
      if (node.level > 0) node.table.push_back(node.up.empty() ? -1 : node.up[turn % node.up.size()]);
    }
    route_down(to, to);
  }
}

int Wiring::add_node(const std::string& name, int level) {
  nodes.push_back({.name = name, .level = level});
  return static_cast<int>(nodes.size()) - 1;
}

void Wiring::add_cable(int lower, int upper) {
  nodes[lower].up.push_back(static_cast<int>(links.size()));
  for (const auto& [from, to] : {std::pair(lower, upper), std::pair(upper, lower)}) {
    nodes[from].out.push_back(static_cast<int>(links.size()));
    links.push_back({from, to, static_cast<int>(nodes[from].out.size())});
  }
}

void Wiring::add_pod(int pod, const std::vector<int>& cores) {
  std::vector<int> spines(shape.uplinks);
  for (int i = pod * shape.uplinks; int& spine : spines) spine = add_node(fmt::format("spine{}", i++), 2);
  for (int group = pod * shape.leaves; group < (pod + 1) * shape.leaves; ++group) {
    for (int rail = 0; rail < shape.rails; ++rail) {
      const int leaf = add_node(fmt::format("leaf{}", (group * shape.rails) + rail), 1);
      for (int i = 0; i < shape.hosts; ++i) add_cable(adapter((group * shape.hosts) + i, rail), leaf);
      for (const int spine : spines) add_cable(leaf, spine);
    }
  }
  for (std::size_t i = 0; i < cores.size(); ++i) add_cable(spines[i / shape.leaves], cores[i]);
}

void Wiring::route_down(int node, int adapter) {  // NOLINT(misc-no-recursion): there are three levels.
  for (const int link : nodes[node].up) {
    nodes[links[link].to].table[adapter] = back(link);
    route_down(links[link].to, adapter);
  }
}

void Wiring::reroute(int percent, bool in_concert, coll::Random& random) {
  for (int to = 0; to < adapters(); ++to) {
    if (std::cmp_greater_equal(random.below(100), percent)) continue;
    const std::size_t common = random.below(1000);
    for (Node& node : nodes) {
      if (node.level > 0 && std::ranges::count(node.up, node.table[to]) > 0)
        node.table[to] = node.up[(in_concert ? common : random.below(1000)) % node.up.size()];
    }
  }
}

std::string Wiring::host_name(int host) {
  return fmt::format("n{:03}", host);
}

std::string Wiring::name(int link) const {
  const int node = links[link].from;
  return nodes[node].level == 0 ? host_name(node / shape.rails)
                                : fmt::format("{}:{}", nodes[node].name, links[link].port);
}

int Wiring::link_named(const std::string& wanted) const {
  for (int link = 0; link < std::ssize(links); ++link) {
    if (name(link) == wanted) return link;
  }
  throw std::invalid_argument(wanted);
}

std::vector<int> Wiring::path(int from, int to, std::optional<std::uint64_t> hash) const {
  std::vector<int> path{nodes[from].out.front()};
  while (links[path.back()].to != to) {
    const Node& here = nodes[links[path.back()].to];
    const int link = here.table[to];
    const bool is_hashed = hash && nodes[links[link].to].level > here.level;
    path.push_back(is_hashed ? here.up[coll::mix(*hash, here.level) % here.up.size()] : link);
  }
  return path;
}

std::string Wiring::describe_peer(int link) const {
  const int peer = links[link].to;
  const bool is_adapter = nodes[peer].level == 0;
  return fmt::format(
      "\"{}-{:016x}\"[{}]{}\t\t# {}\"{}\" lid {} 4x{}\n", is_adapter ? 'H' : 'S', guid(peer),
      links[back(link)].port, is_adapter ? fmt::format("({:x}) ", guid(peer) + 1) : "",
      nodes[links[link].from].level == 0 ? fmt::format("lid {} lmc 0 ", lid(links[link].from)) : "",
      nodes[peer].name, lid(peer), speed_of(links[link].gbs));
}

std::string Wiring::ibnetdiscover() const {
  std::string text;
  for (int id = static_cast<int>(nodes.size()) - 1; id >= 0; --id) {
    const Node& node = nodes[id];
    if (node.level == 0) {
      text += fmt::format("\ncaguid={0:#x}\nCa\t1 \"H-{0:016x}\"\t\t# \"{1}\"\n[1]({2:x}) \t{3}", guid(id),
                          node.name, guid(id) + 1, describe_peer(node.out.front()));
      continue;
    }
    text += fmt::format(
        "\nswitchguid={0:#x}({0:x})\nSwitch\t{1} \"S-{0:016x}\"\t\t# \"{2}\" base port 0 lid {3} lmc 0\n",
        guid(id), node.out.size(), node.name, lid(id));
    for (const int link : node.out) text += fmt::format("[{}]\t{}", links[link].port, describe_peer(link));
  }
  return text;
}

std::string Wiring::dump_fts() const {
  std::string text;
  for (int id = adapters(); id < std::ssize(nodes); ++id) {
    text += fmt::format(
        "Unicast lids [0x0-{:#x}] of switch Lid {} guid {:#018x} ({}):\n  Lid  Out   Destination\n"
        "       Port     Info \n",
        nodes.size(), lid(id), guid(id), nodes[id].name);
    for (int to = 0; to < adapters(); ++to) {
      text += fmt::format("{:#06x} {:03} : (Channel Adapter portguid {:#018x}: '{}')\n", lid(to),
                          links[nodes[id].table[to]].port, guid(to) + 1, nodes[to].name);
    }
    text += fmt::format("{} valid lids dumped \n", adapters());
  }
  return text;
}

/// As sites write it: one switch for all the rails of some hosts, and one above.
std::string Wiring::topology_conf() const {
  std::string text;
  for (int group = 0; group < shape.pods * shape.leaves; ++group) {
    text += fmt::format("SwitchName=leaf{} Nodes=n[{:03}-{:03}]\n", group * shape.rails, group * shape.hosts,
                        ((group + 1) * shape.hosts) - 1);
  }
  for (int pod = 0; pod < shape.pods; ++pod) {
    std::vector<std::string> leaves(shape.leaves);
    for (int i = pod * shape.leaves; std::string & leaf : leaves)
      leaf = fmt::format("leaf{}", i++ * shape.rails);
    text += fmt::format("SwitchName=pod{} Switches={}\n", pod, fmt::join(leaves, ","));
  }
  return shape.pods == 1 ? text : text + fmt::format("SwitchName=top Switches=pod[0-{}]\n", shape.pods - 1);
}

}  // namespace simulation
