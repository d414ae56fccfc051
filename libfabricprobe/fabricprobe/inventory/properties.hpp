#pragma once

#include <map>
#include <string>
#include <vector>

#include "fabricprobe/journal/run.hpp"

namespace fabricprobe {

/// One property of the hosts, such as their kernel.
struct HostProperty {
  std::string name;
  std::map<std::string, std::string> by_host;  ///< Those for which it is known.
};

/// From the last record of each host. A property that no host has is left out.
std::vector<HostProperty> host_properties(const Runs& runs);

}  // namespace fabricprobe
