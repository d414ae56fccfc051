#pragma once

#include <string>
#include <vector>

#include "fabricprobe/results/record.hpp"

namespace fabricprobe {

/// A journal's `cabling` record, read back.
struct Layout {
  struct Adapter {
    std::string host;
    std::string name;
    int port = 0;    ///< Of its switch.
    double gbs = 0;  ///< Zero if unknown.
  };
  struct Switch {
    std::string name;
    int level = 1;
    std::vector<Adapter> adapters;
  };
  struct Cable {
    std::size_t lower = 0;
    std::size_t upper = 0;
    std::string up;  ///< The name of the link that leaves the lower switch.
    std::string down;
    double gbs = 0;
  };

  /// Throws as `reading` expects.
  explicit Layout(const Record& wiring);

  std::vector<Switch> switches;
  std::vector<Cable> cables;
  bool assumed = false;  ///< Whether the topology's source gave no cable counts.
};

}  // namespace fabricprobe
