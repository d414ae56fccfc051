#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/report/results.hpp"

namespace fabricprobe {

/// An inference from a sweep, which unlike fabric-isolate does not retest a host with other partners.
struct Suspicion {
  std::vector<std::string> hosts;
  std::string reason;
  std::vector<std::string> links;  ///< The two ends of a cable, in place of hosts.
};

/// The cable or the hosts that the flows which were slow alone have in common, or else the few hosts that are
/// in every placement which ran slower than predicted and in none which did not.
std::optional<Suspicion> find_suspects(const Results& results);

}  // namespace fabricprobe
