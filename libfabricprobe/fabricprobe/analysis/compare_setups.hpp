#pragma once

#include <string>
#include <vector>

#include "fabricprobe/journal/run.hpp"

namespace fabricprobe {

/// Something that was not the same in two runs. A value that one of them lacks is empty.
struct Difference {
  std::string what;
  std::string before;
  std::string after;
  std::vector<std::string> hosts;  ///< If it is a property of some.
};

/// In hardware, cabling, placement and options. What only one of the journals records is no difference.
std::vector<Difference> setup_differences(const Runs& before, const Runs& after);

}  // namespace fabricprobe
