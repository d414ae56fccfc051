#pragma once

#include <optional>
#include <string>

#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/job/devices.hpp"
#include "fabricprobe/topology/load.hpp"

namespace fabricprobe {

/// What all tools that work on a set of hosts are told.
struct JobRequest {
  std::string command;  ///< For the record.
  NetworkSource network;
  PoolSource pool;
  HardwareRequest hardware;
  std::optional<int> per_node;
  std::uint64_t seed = 1;
  std::string out;
  bool check_topology = false;  ///< Against timings.
  bool resume = false;
  bool strict = false;              ///< A result that is incomplete exits as one that has failed.
  std::optional<double> threshold;  ///< The least share of an adapter's rate that passes, in percent.
};

}  // namespace fabricprobe
