#pragma once

#include <string>
#include <vector>

#include "fabricprobe/analysis/assess.hpp"
#include "fabricprobe/analysis/compare_setups.hpp"
#include "fabricprobe/analysis/compare_timings.hpp"

namespace fabricprobe {

/// One side of a comparison.
struct AssessedRuns {
  std::string name;
  Runs runs;
  Assessment assessment = assess(runs);
};

struct Comparison {
  Matching points;
  std::vector<Finding> new_faults;
  std::vector<Finding> worse_faults;
  std::vector<std::string> remarks;
  std::vector<Difference> differences;

  [[nodiscard]] std::size_t count(Trend trend) const;
  [[nodiscard]] std::size_t faults() const { return new_faults.size() + worse_faults.size(); }
  [[nodiscard]] std::size_t regressions() const { return count(Trend::slower) + faults(); }
};

/// Holds the figures and the assessment of one against those of the other. Throws InputError if the two have
/// nothing in common.
Comparison compare(const AssessedRuns& before, const AssessedRuns& after, const Tolerance& tolerance);

}  // namespace fabricprobe
