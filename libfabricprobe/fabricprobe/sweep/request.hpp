#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "coll/executor/program.hpp"
#include "fabricprobe/hosts/pool_source.hpp"
#include "fabricprobe/measure/equipment.hpp"
#include "fabricprobe/network/load.hpp"
#include "fabricprobe/placement/orders.hpp"

namespace fabricprobe {

/// Sizes as nccl-tests takes them.
struct SizeRange {
  std::optional<std::size_t> min_bytes;
  std::optional<std::size_t> max_bytes;
  std::optional<std::size_t> step_bytes;
  std::optional<double> step_factor;

  /// Empty if nothing was given. Throws InputError.
  [[nodiscard]] std::vector<std::size_t> sizes() const;
};

/// What all tools that work on a set of hosts are told.
struct JobRequest {
  std::string command;  ///< For the record.
  NetworkSource network;
  PoolSource pool;
  HardwareRequest hardware;
  std::optional<int> per_node;
  std::uint64_t seed = 1;
  std::string out;
  bool resume = false;
};

/// A sweep, in the words of the command line. Whatever is empty gets a default that suits the hosts.
struct SweepRequest : JobRequest {
  coll::Collective collective = coll::Collective::alltoall;
  std::vector<Order> orders;
  std::string nodes;
  std::vector<std::string> algorithms;
  std::string schedule;  ///< A file of MSCCL XML.
  std::string tuning;    ///< A ucc.conf.
  SizeRange sizes;
  std::vector<coll::Datatype> types{coll::Datatype::float32};
  std::vector<coll::ReduceOp> ops{coll::ReduceOp::sum};
  coll::Pacing pacing = coll::Pacing::free;

  bool in_place = false;
  coll::Pipelining pipelining;
  std::optional<int> iterations;
  int warmups = 1;
  bool check = true;
};

}  // namespace fabricprobe
