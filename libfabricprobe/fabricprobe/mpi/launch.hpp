#pragma once

#include <functional>
#include <optional>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/job/cluster.hpp"

namespace fabricprobe {

struct LaunchOptions {
  coll::Seconds timeout{60};         ///< The longest time with no progress.
  coll::Seconds setup_timeout{600};  ///< Likewise in MPI_Init, and while ranks allocate and connect.
  Notify notify;
  /// Called just before a launch is ended that has hung where no rank can look for the cause.
  std::function<void(const std::string& activity)> on_hang;
};

/// The whole life of an MPI process. The first rank that most others can reach calls `direct`, and they all
/// carry out what it asks of the cluster. If it is lost, the next calls `direct` anew. An error that it
/// throws is shown once, and every rank returns the same status, but that only the director returns
/// that of findings.
ExitStatus run_launch(const LaunchOptions& options, const std::function<ExitStatus(Cluster&)>& direct);

/// Describes this process. FABRICPROBE_HOST overrides the host name, for containers that hide the real one.
RankInfo describe_this_rank();

/// This process's place in the launch, as the launcher's environment states it, whatever MPI makes of that.
struct LauncherView {
  int rank = 0;
  int size = 1;
  bool starts_mpi = true;  ///< With the right library, at least.
};

/// Empty if no known launcher started this process.
std::optional<LauncherView> launcher_view();

}  // namespace fabricprobe
