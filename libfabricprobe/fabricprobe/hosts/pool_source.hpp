#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fabricprobe {

/// The hosts that the user named.
struct PoolSource {
  std::optional<std::string> hostlist;
  std::optional<std::string> hostfile;

  [[nodiscard]] bool given() const { return hostlist || hostfile; }
  /// Each host once, in the order given. Empty if none were named. Throws InputError.
  [[nodiscard]] std::vector<std::string> read() const;
};

/// The hosts of the Slurm job that this process runs in, if any.
std::vector<std::string> slurm_allocation();

}  // namespace fabricprobe
