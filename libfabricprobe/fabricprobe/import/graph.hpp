#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "fabricprobe/journal/wiring.hpp"

namespace fabricprobe::nccl {

/// Where a rank runs.
struct RankProcess {
  std::string host;
  int pid = 0;
  std::string gpu;
};

/// One line of the form `Channel 00/0 : 3[1] -> 8[0] [send] via NET/IB/2/GDRDMA`.
struct ConnectionLine {
  enum class End : std::uint8_t { send, receive, local };

  int from = 0;
  int to = 0;
  std::int16_t channel = 0;
  bool point_to_point = false;  ///< For ncclSend and ncclRecv, not for a ring or a tree.
  End end = End::local;
  std::int16_t device = -1;
  bool gpudirect = false;  ///< It does not pass through host memory.

  friend auto operator<=>(const ConnectionLine&, const ConnectionLine&) = default;
};

/// A rank's neighbours in one channel's tree. -1 is none.
struct TreeNode {
  int parent = -1;
  std::array<int, 3> children{-1, -1, -1};
  bool halves_agree = true;  ///< NCCL 2.5 to 2.7 print the way up and the way down.

  friend bool operator==(const TreeNode&, const TreeNode&) = default;
};

/// A process's network devices. With NCCL_IB_HCA set for each rank, all call their adapter 0.
struct DeviceList {
  std::map<std::string, NetPort> ports;             ///< By name.
  std::map<int, std::vector<std::string>> devices;  ///< By the number that connections give: its ports.
  int listed = 0;                                   ///< Higher numbers are virtual devices.
};

/// What the NCCL_DEBUG=INFO lines of a run say, as they say it.
struct Graph {
  std::vector<ConnectionLine> connections;
  std::map<int, std::map<int, TreeNode>> trees;  ///< By channel, then rank.
  std::map<int, std::vector<int>> rings;         ///< By channel. NCCL cuts long ones short.
  /// By the kind of network, which is "IB" or "Socket", then `host_key` and pid.
  std::map<std::tuple<std::string, std::string, int>, DeviceList> devices;
  std::size_t port_entries = 0;
  std::string network;  ///< The first that a rank chose.
  bool several_communicators = false;
  bool one_adapter = false;  ///< aws-ofi-nccl presents one adapter as several.
  std::size_t tree_entries = 0;
  bool overflowed = false;

  void add(const ConnectionLine& connection);
  void drop_repeats();
};

/// How many of a run's network connection lines have /GDRDMA.
struct GpuDirect {
  int lines = 0;
  int direct = 0;
};

GpuDirect gpudirect_of(const Wiring& wiring);

Wiring wiring_of(Graph graph, const std::map<int, RankProcess>& ranks);

}  // namespace fabricprobe::nccl
