#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/job/calibrate.hpp"
#include "fabricprobe/job/request.hpp"
#include "fabricprobe/predict/placement.hpp"

namespace fabricprobe {

/// Where a job runs: its pool of hosts, and whatever is known of their network and their ranks.
class Allocation {
 public:
  /// With no cluster, the pool defaults to the Slurm allocation, else to the whole topology. Throws
  /// InputError.
  Allocation(const JobRequest& request, const Cluster* cluster, const Notify& notify);

  [[nodiscard]] const std::vector<std::string>& pool() const { return pool_; }
  /// Whether the pool is all of the topology only because nothing narrower was said.
  [[nodiscard]] bool pool_is_whole_fabric() const { return whole_fabric_; }
  [[nodiscard]] int per_node() const { return per_node_; }
  /// Null with no topology.
  [[nodiscard]] const Network* network() const { return network_ ? &*network_ : nullptr; }
  /// Throws InputError with no topology.
  [[nodiscard]] const Network& required_network() const;
  /// Only with a cluster.
  [[nodiscard]] const RankMap& rank_map() const { return rank_map_.value(); }

  /// A remark on more ranks than cores, if there are.
  [[nodiscard]] const std::optional<std::string>& crowding() const { return crowding_; }

  /// Empty if the topology lacks any of the hosts.
  [[nodiscard]] std::optional<Placement> place(const std::vector<std::string>& hosts) const;

  /// Up to three pairs, each on one leaf where that is possible.
  [[nodiscard]] std::vector<HostPair> calibration_pairs() const;
  void apply(const Calibration& calibration);
  /// What a node's adapters carry between them. Zero if unknown.
  [[nodiscard]] double node_gbs() const;

  /// Of the usual host. MPI does not say which it uses, so unless there can be only one, it is assumed that
  /// each rank takes its own.
  [[nodiscard]] Known<int> adapters_in_use() const;

 private:
  std::optional<RankMap> rank_map_;
  std::optional<std::string> crowding_;
  std::optional<Network> network_;
  std::vector<std::string> pool_;
  bool whole_fabric_ = false;
  int per_node_ = 1;
  double calibrated_gbs_ = 0;
};

}  // namespace fabricprobe
