#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fabricprobe::nccl {

struct TreeCheck {
  int channel = 0;
  int root = -1;
  int ranks = 0;  ///< Those that logged their place.
  int depth = 0;
  int crossings = 0;       ///< Edges between hosts.
  std::string problem;     ///< The first contradiction, if any.
  std::vector<int> hosts;  ///< Those of the ranks that contradict each other.
};

/// One channel's traffic over the network. Hosts are places in `Wiring::hosts`, and a device of -1 is
/// unknown.
struct ChannelFlow {
  int channel = 0;
  int from = 0;
  int to = 0;
  int from_device = -1;
  int to_device = -1;
};

/// A port of an adapter, as NCCL lists it.
struct NetPort {
  std::string name;   ///< As in NCCL_IB_HCA: `mlx5_0`, or `mlx4_0:2` for a port other than the first.
  std::string layer;  ///< "IB" or "RoCE", if the log says.
  int mbits = 0;      ///< Zero if it does not say.
  std::string pci;    ///< Of its card, if the log says. NCCL may give every function the number 0.
};

/// What NCCL gives a connection: one port, or several that it has fused.
struct NetDevice {
  std::string name;  ///< Empty if the log gives only its number.
  int sends = 0;
  int peer_sends = 0;  ///< Of those, the connections for ncclSend.
  std::vector<NetPort> ports;
  bool guessed = false;  ///< It is a virtual device, and the log does not say of which ports.
};

struct HostWiring {
  std::string name;
  std::vector<NetDevice> devices;
  int network_lines = 0;
  int gpudirect_lines = 0;
  int silent_ranks = 0;       ///< Those that logged no connection.
  std::optional<int> domain;  ///< If NVLink joins it to other hosts, the first of them all.
};

/// A run's rings, trees and connections, checked and reduced to hosts.
struct Wiring {
  std::vector<HostWiring> hosts;
  int ranks = 0;
  int channels = 0;
  std::vector<TreeCheck> trees;
  std::vector<ChannelFlow> ring_flows;
  std::vector<ChannelFlow> tree_flows;
  int network_edges = 0;   ///< Directed, and counted for each channel.
  int unpaired_edges = 0;  ///< Of those, the ones that only one end logged.
  int local_edges = 0;     ///< Those that need no network.
  int staged_edges = 0;    ///< Of those, the ones through shared memory.
  int nvlink_edges = 0;    ///< And the ones that join hosts all the same.
  bool one_adapter = false;
  bool several_communicators = false;  ///< Their rank numbers overlap, so there are no trees or flows.
  bool overflowed = false;             ///< There were more connections than are kept.

  /// What stands for a host on the network: the first of its NVLink domain.
  [[nodiscard]] int node_of(int host) const { return hosts[host].domain.value_or(host); }
};

}  // namespace fabricprobe::nccl
