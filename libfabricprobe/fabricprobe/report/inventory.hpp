#pragma once

#include <map>
#include <string>
#include <vector>

#include "fabricprobe/report/results.hpp"

namespace fabricprobe {

/// One property of the hosts, such as their kernel.
struct Trait {
  std::string name;
  std::map<std::string, std::string> by_host;  ///< Those for which it is known.
};

/// From the last `host` record of each host. A trait that no host has is left out.
std::vector<Trait> inventory_of(const Results& results);

}  // namespace fabricprobe
