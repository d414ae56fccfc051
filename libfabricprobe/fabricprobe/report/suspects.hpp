#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fabricprobe/report/results.hpp"

namespace fabricprobe {

/// An inference from a sweep, which unlike fabric-isolate does not retest a host with other partners.
struct Suspicion {
  std::vector<std::string> hosts;
  std::string reason;
  std::vector<std::set<std::string>> cables;  ///< In place of hosts: the two ends of each.
};

/// The cables or the hosts that the flows which were slow alone have in common, or else the few hosts that
/// are in every placement which ran slower than predicted and in none which did not.
std::optional<Suspicion> find_suspects(const Results& results);

}  // namespace fabricprobe
