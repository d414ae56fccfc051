#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coll/collective.hpp"

// libfabricprobe for other programs, such as a scheduler's plug-in or a launcher.
namespace fabricprobe {

/// Each member is the command-line option of the same name.
struct AdvisorOptions {
  std::string topology;  ///< A file, "live", "slurm", or "fattree:" and its parameters.
  std::string routes;    ///< Without this file, routes are assumed.
  std::string routing;
  std::string node_name_map;
  std::vector<std::string> adapters;
  std::optional<double> host_rate;  ///< In GB/s.
  std::optional<double> link_rate;
};

/// What hosts are to run, with large buffers.
struct Workload {
  coll::Collective collective = coll::Collective::alltoall;
  int ranks_per_node = 1;
  coll::Pacing pacing = coll::Pacing::free;
};

/// Rates are in GB/s per node, and zero for a single host.
struct Forecast {
  double predicted_gbs = 0;
  double unhindered_gbs = 0;  ///< With no collision and no slow cable.
  double bound_gbs = 0;       ///< What no order or schedule of these hosts can beat.
  std::string bound_link;     ///< The link that sets the bound.
};

/// Where a host's first adapter is cabled, as coll::TeamOptions takes it.
struct Socket {
  int leaf = 0;
  int port = 0;
};

/// Answers questions about one fabric. It needs no MPI and sends no traffic, and threads may share it. Calls
/// throw std::runtime_error, with a message fit for a user, for an unreadable file, an unknown host or a bad
/// argument.
class Advisor {
 public:
  explicit Advisor(const AdvisorOptions& options);

  /// What the files' readers found worth saying.
  [[nodiscard]] const std::vector<std::string>& remarks() const;

  /// All that have a usable adapter, by name.
  [[nodiscard]] std::vector<std::string> hosts() const;
  [[nodiscard]] Socket socket_of(const std::string& host) const;
  /// The switch ports that a packet leaves by, such as "e01:33".
  [[nodiscard]] std::vector<std::string> route(const std::string& from, const std::string& to) const;

  /// `nodes` hosts of the pool, in rank order. `order` is as `--order` names it.
  [[nodiscard]] std::vector<std::string> choose(const std::vector<std::string>& pool, int nodes,
                                                const Workload& workload = {},
                                                const std::string& order = "best",
                                                std::uint64_t seed = 1) const;
  /// For hosts in rank order. `algorithm` is as `--algo` names it, and by default the shift or the ring.
  [[nodiscard]] Forecast predict(const std::vector<std::string>& hosts, const Workload& workload = {},
                                 const std::string& algorithm = "") const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace fabricprobe
