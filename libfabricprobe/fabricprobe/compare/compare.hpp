#pragma once

#include "fabricprobe/compare/setups.hpp"
#include "fabricprobe/compare/timings.hpp"
#include "fabricprobe/results/console.hpp"

namespace fabricprobe {

/// Something other than a sweep's point that has become worse.
struct Setback {
  Finding finding;
  const char* why = "";  ///< "new" or "worse".
};

struct Comparison {
  Matching points;
  bool isolations = false;  ///< Whether two runs of fabric-isolate were held against each other.
  std::vector<Setback> setbacks;
  std::vector<std::string> remarks;
  std::vector<Difference> differences;

  [[nodiscard]] std::size_t count(Trend trend) const;
  [[nodiscard]] std::size_t regressions() const { return count(Trend::slower) + setbacks.size(); }
};

/// Throws InputError if the two have nothing in common.
Comparison compare(const Results& before, const Results& after, const Tolerance& tolerance);

/// As text it lists the `most` worst of each kind, and as JSON all.
void show_comparison(const Comparison& comparison, std::size_t most, Console& console);

}  // namespace fabricprobe
