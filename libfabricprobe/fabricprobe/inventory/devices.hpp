#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Which of a host's devices each of its ranks should use.
#include "fabricprobe/journal/host.hpp"

namespace fabricprobe {

enum class Distance : std::uint8_t {
  near,  ///< In the same NUMA node, or not known to be elsewhere.
  same_socket,
  other_socket,
};

/// From the nearest of the rank's CPUs.
Distance distance(const HostInventory& host, const RankBinding& rank, const HostDevice& device);

/// From the root complex down.
int shared_bridges(const HostDevice& a, const HostDevice& b);

/// Whether their traffic to each other need not pass the processor.
bool share_a_switch(const HostDevice& a, const HostDevice& b);

/// A rank with no devices yet.
RankBinding bind_rank(const HostInventory& host, int rank, CpuSet cpus);

struct Rail {
  const HostAdapter* adapter;
  const AdapterPort* port;
};

/// The ports that compute traffic should take: the active ones of the best kind that the host has, and one
/// for each cable. compute_ports.cpp says how they are told from ports for storage. They point into `host`.
std::vector<Rail> best_rails(const HostInventory& host);

/// Whether a port is left over on a host that has exactly one rail for each GPU. It may then serve storage,
/// or nothing, however much it looks like the rails.
bool is_extra_port(const HostInventory& host, const HostAdapter& adapter, const AdapterPort& port);

/// Gives each of `host.ranks` one of the `visible` PCI addresses, spelt as it is there, near its CPUs if one
/// is free. No GPU gets two ranks more than another. With none visible it changes nothing.
void choose_gpus(HostInventory& host, const std::vector<std::string>& visible);

/// Which of the `visible` GPUs should drive an adapter. The host's rails are paired with its GPUs one to one:
/// by PCIe bridges where those show, and else by NUMA node and PCI order. Rails share a GPU only if they
/// share a card or its PCIe switch, or outnumber the GPUs. Empty if the adapter's GPU is not visible, or none
/// is left.
std::optional<int> gpu_beside(const HostInventory& host, const HostDevice& adapter,
                              const std::vector<std::string>& visible);

/// Gives each of `host.ranks` the one of the `best_rails` that is nearest its GPU, or else its CPUs, and
/// spreads the ranks over those that are equally near. With no active port it changes nothing.
void choose_adapters(HostInventory& host);

}  // namespace fabricprobe
