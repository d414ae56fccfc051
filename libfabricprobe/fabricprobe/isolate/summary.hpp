#pragma once

#include "fabricprobe/isolate/passes.hpp"

namespace fabricprobe {

/// A record, and the same for a terminal.
struct Shown {
  Record record;
  std::string text;
};

/// Each pair's best rate.
Shown matrix_of(const std::vector<Pass>& passes);

/// What was measured, which hosts are `healthy`, and how to do without the others.
Shown summary_of(const std::vector<std::string>& pool, const std::vector<Pass>& passes,
                 const std::vector<Finding>& findings);

}  // namespace fabricprobe
