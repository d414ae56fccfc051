#pragma once

#include <optional>

#include "fabricprobe/measure/cluster.hpp"

namespace fabricprobe {

/// Describes this process. FABRICPROBE_HOST overrides the host name, for containers that hide the real one.
RankInfo describe_this_rank();

/// This process's place in the launch, as the launcher's environment states it, whatever MPI makes of that.
struct LauncherView {
  int rank = 0;
  int size = 1;
};

/// Empty if no known launcher started this process.
std::optional<LauncherView> launcher_view();

}  // namespace fabricprobe
