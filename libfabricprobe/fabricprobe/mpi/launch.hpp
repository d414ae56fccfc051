#pragma once

#include <functional>

#include "fabricprobe/diagnose/hang.hpp"
#include "fabricprobe/error.hpp"
#include "fabricprobe/measure/cluster.hpp"

namespace fabricprobe {

struct LaunchOptions {
  coll::Seconds timeout{60};  ///< The longest time with no progress.
  Notify notify;
  /// Called on one rank, which need not be rank 0, just before a hung launch is ended.
  std::function<void(const Inquest&)> on_hang;
};

/// The whole life of an MPI process. Rank 0 calls `direct`, and all ranks carry out what it asks of the
/// cluster. An error that it throws is shown once, and every rank returns the same status.
ExitStatus run_launch(const LaunchOptions& options, const std::function<ExitStatus(Cluster&)>& direct);

}  // namespace fabricprobe
