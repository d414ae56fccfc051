#include "fabricprobe/topology/readers.hpp"

#include <infiniband/ibnetdisc.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <span>

namespace fabricprobe {
namespace {

constexpr const char* instead =
    "run as root on a host of the fabric, or give --topology the output of ibnetdiscover";

struct OwnPort {
  std::string adapter;
  int number = 0;
  std::uint64_t guid = 0;
};

std::vector<OwnPort> infiniband_ports() {
  std::vector<OwnPort> ports;
  char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN]{};  // NOLINT(*-avoid-c-arrays): the library's type.
  const int count = umad_init() == 0 ? umad_get_cas_names(names, UMAD_MAX_DEVICES) : 0;
  for (const char* name : std::span(names).first(std::max(0, count))) {
    umad_ca_t adapter{};
    if (umad_get_ca(name, &adapter) != 0) continue;
    for (const umad_port_t* port : adapter.ports) {
      constexpr unsigned link_up = 5;
      if (port != nullptr && port->phys_state == link_up && std::string_view(port->link_layer) != "Ethernet")
        ports.push_back({name, port->portnum, be64toh(port->port_guid)});
    }
    umad_release_ca(&adapter);
  }
  return ports;
}

struct Discovery {
  OwnPort through;
  std::shared_ptr<ibnd_fabric_t> subnet;
  int nodes = 0;
};

/// A host may also have ports on a subnet for storage, or on one that only manages its NVSwitches.
Discovery discover_largest(const Notify& notify) {
  std::vector<OwnPort> ports = infiniband_ports();
  if (ports.empty()) throw InputError("this host has no InfiniBand port: {}", instead);
  std::vector<Discovery> found;
  for (OwnPort& port : ports) {
    const auto has_port = [&](const Discovery& known) {
      return ibnd_find_port_guid(known.subnet.get(), port.guid) != nullptr;
    };
    if (std::ranges::any_of(found, has_port)) continue;
    ibnd_config_t config{};
    config.flags = IBND_CONFIG_MLX_EPI;  // Mellanox's extended PortInfo is the only witness to FDR10.
    ibnd_fabric_t* subnet = ibnd_discover_fabric(port.adapter.data(), port.number, nullptr, &config);
    if (subnet == nullptr) continue;
    Discovery& own = found.emplace_back(Discovery{port, {subnet, ibnd_destroy_fabric}});
    for (const ibnd_node_t* node = subnet->nodes; node != nullptr; node = node->next) ++own.nodes;
  }
  if (found.empty()) throw InputError("InfiniBand discovery failed: {}", instead);
  Discovery largest = std::ranges::max(found, {}, &Discovery::nodes);
  if (found.size() > 1) {
    notify(
        fmt::format("this host is on {} subnets, and that of {}:{} is the largest; for another, give "
                    "--topology the output of ibnetdiscover -C ADAPTER",
                    found.size(), largest.through.adapter, largest.through.number));
  }
  return largest;
}

/// PortInfo gives widths and speeds as one bit each.
CableRate rate_of(ibnd_port_t& port) {
  const auto bit = [](std::uint8_t* data, MAD_FIELDS field) {
    return std::bit_width(mad_get_field(data, 0, field));
  };
  constexpr std::array widths{0, 1, 4, 8, 12, 2};
  constexpr std::array speeds{"", "SDR", "DDR", "QDR"};
  constexpr std::array extended_speeds{"", "FDR", "EDR", "HDR", "NDR"};
  const std::size_t width = bit(port.info, IB_PORT_LINK_WIDTH_ACTIVE_F);
  const int lanes = width < widths.size() ? widths.at(width) : 0;

  // The extended field means something only where the port says so, and a switch says so in port 0.
  constexpr unsigned has_extended_speeds = 1U << 14U;
  ibnd_port_t* capable = port.node->type == IB_NODE_SWITCH ? port.node->ports[0] : &port;
  const bool extends =
      capable != nullptr && (mad_get_field(capable->info, 0, IB_PORT_CAPMASK_F) & has_extended_speeds) != 0;
  // LinkSpeedExtActive2, which older releases of libibmad have no name for.
  constexpr unsigned xdr = 2;
  if (extends && (port.info[56] & 0x60U) >> 5U == xdr) return infiniband_rate(lanes, "XDR");
  if (const std::size_t speed = bit(port.info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F); extends && speed != 0) {
    return infiniband_rate(lanes, speed < extended_speeds.size() ? extended_speeds.at(speed) : "");
  }
  if (bit(port.ext_info, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) == 1) return infiniband_rate(lanes, "FDR10");
  const std::size_t speed = bit(port.info, IB_PORT_LINK_SPEED_ACTIVE_F);
  return infiniband_rate(lanes, speed < speeds.size() ? speeds.at(speed) : "");
}

FabricBuilder::Port add_port(FabricBuilder& builder, ibnd_port_t& port) {
  const ibnd_node_t& node = *port.node;
  NodeKind kind = NodeKind::service;
  if (node.type == IB_NODE_SWITCH) kind = NodeKind::switch_chip;
  if (node.type == IB_NODE_CA) kind = NodeKind::adapter;
  const FabricBuilder::Port added{builder.node(node.guid, kind, node.nodedesc), port.portnum};
  builder.count_ports(added.node, node.numports);
  builder.address(added, port.base_lid, port.guid);
  builder.report(added, {.state = port_state(mad_get_field(port.info, 0, IB_PORT_STATE_F))});
  return added;
}

/// Empty if the switch does not answer.
ForwardingTables::Table read_table(ibnd_node_t& node, const ibmad_port* through) {
  const unsigned top = mad_get_field(node.switchinfo, 0, IB_SW_LINEAR_FDB_TOP_F);
  ForwardingTables::Table table;
  std::array<std::uint8_t, IB_SMP_DATA_SIZE> block{};
  for (unsigned index = 0; table.size() <= top; ++index) {
    if (smp_query_via(block.data(), &node.path_portid, IB_ATTR_LINEARFORWTBL, index, 0, through) == nullptr)
      return {};
    table.insert(table.end(), block.begin(), block.end());
  }
  table.resize(top + 1);
  return table;
}

}  // namespace

LiveSubnet discover_subnet(const Notify& notify) {
  auto [own, subnet, nodes] = discover_largest(notify);

  std::array<int, 2> classes{IB_SMI_CLASS, IB_SMI_DIRECT_CLASS};
  const std::unique_ptr<ibmad_port, decltype(&mad_rpc_close_port)> through(
      mad_rpc_open_port(own.adapter.data(), own.number, classes.data(), classes.size()), mad_rpc_close_port);
  if (!through)
    notify("cannot open the InfiniBand port a second time, so the forwarding tables are not read");

  LiveSubnet live{.tables = {.source = "the live subnet"}};
  for (ibnd_node_t* node = subnet->nodes; node != nullptr; node = node->next) {
    for (ibnd_port_t* port : std::span(node->ports, node->numports + 1)) {
      if (port == nullptr || port->remoteport == nullptr) continue;
      live.cabling.cable(add_port(live.cabling, *port), add_port(live.cabling, *port->remoteport),
                         rate_of(*port));
    }
    if (through && node->type == IB_NODE_SWITCH)
      live.tables.switches[node->guid] = read_table(*node, through.get());
  }
  return live;
}

}  // namespace fabricprobe
