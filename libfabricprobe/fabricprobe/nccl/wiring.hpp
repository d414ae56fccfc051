#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fabricprobe::nccl {

/// Where a rank runs.
struct Process {
  std::string host;
  int pid = 0;
  std::string gpu;
};

/// One line of the form `Channel 00/0 : 3[1] -> 8[0] [send] via NET/IB/2/GDRDMA`.
struct Connection {
  enum class End : std::uint8_t { send, receive, local };

  int from = 0;
  int to = 0;
  std::int16_t channel = 0;
  bool point_to_point = false;  ///< For ncclSend and ncclRecv, not for a ring or a tree.
  End end = End::local;
  std::int16_t device = -1;
  bool gpudirect = false;  ///< It does not pass through host memory.

  friend auto operator<=>(const Connection&, const Connection&) = default;
};

/// A rank's neighbours in one channel's tree. -1 is none.
struct Joint {
  int parent = -1;
  std::array<int, 3> children{-1, -1, -1};
  bool halves_agree = true;  ///< NCCL 2.5 to 2.7 print the way up and the way down.

  friend bool operator==(const Joint&, const Joint&) = default;
};

/// What the NCCL_DEBUG=INFO lines of a run say, as they say it.
struct Graph {
  std::vector<Connection> connections;
  std::map<int, std::map<int, Joint>> trees;  ///< By channel, then rank.
  std::map<int, std::vector<int>> rings;      ///< By channel. NCCL cuts long ones short.
  /// Each process's names for its network devices, by `host_key` and pid.
  std::map<std::pair<std::string, int>, std::vector<std::string>> devices;
  std::map<int, Process> ranks;  ///< For a log without the test's own list.
  bool several_communicators = false;
  bool one_adapter = false;  ///< aws-ofi-nccl presents one adapter as several.
  std::size_t tree_entries = 0;
  bool overflowed = false;

  void add(const Connection& connection);
  void drop_repeats();
};

struct TreeCheck {
  int channel = 0;
  int root = -1;
  int ranks = 0;  ///< Those that logged their place.
  int depth = 0;
  int crossings = 0;       ///< Edges between hosts.
  std::string problem;     ///< The first contradiction, if any.
  std::vector<int> hosts;  ///< Those of the ranks that contradict each other.
};

/// One channel's traffic from host to host. Hosts are places in `Wiring::hosts`, and a device of -1 is
/// unknown.
struct Flow {
  bool tree = false;
  int channel = 0;
  int from = 0;
  int to = 0;
  int from_device = -1;
  int to_device = -1;
};

struct Device {
  std::string name;  ///< Empty if the log gives only its number.
  int sends = 0;
};

struct HostWiring {
  std::string name;
  std::vector<Device> devices;
  int network_lines = 0;
  int gpudirect_lines = 0;
  int silent_ranks = 0;  ///< Those that logged no connection.
};

/// A run's rings, trees and connections, checked and reduced to hosts.
struct Wiring {
  std::vector<HostWiring> hosts;
  int ranks = 0;
  int channels = 0;
  std::vector<TreeCheck> trees;
  std::vector<Flow> flows;
  int network_edges = 0;   ///< Directed, and counted for each channel.
  int unpaired_edges = 0;  ///< Of those, the ones that only one end logged.
  int local_edges = 0;     ///< Those that need no network.
  int staged_edges = 0;    ///< Of those, the ones through shared memory.
  int nvlink_edges = 0;    ///< And the ones that join hosts all the same.
  bool one_adapter = false;
  bool several_communicators = false;  ///< Their rank numbers overlap, so there are no trees or flows.
  bool overflowed = false;             ///< There were more connections than are kept.
};

/// How many of a run's network connection lines have /GDRDMA.
struct GpuDirect {
  int lines = 0;
  int direct = 0;
};

GpuDirect gpudirect_of(const Wiring& wiring);

Wiring wiring_of(Graph graph, const std::map<int, Process>& ranks);

}  // namespace fabricprobe::nccl
