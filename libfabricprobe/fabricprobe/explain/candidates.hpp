#pragma once

#include <string>
#include <vector>

#include "fabricprobe/explain/curve.hpp"

namespace fabricprobe::explain {

/// A cause that fits the evidence without following from it.
struct Candidate {
  std::string cause;  ///< A clause.
  std::string test;   ///< A sentence with no full stop: what would confirm it or rule it out.
};

/// Adds the causes, which come most likely first, to what a finding infers, and makes their tests its advice.
void leave_open(const std::vector<Candidate>& candidates, Finding& made);

/// If a sweep's prediction accounts for a slow size, adds how to what the finding infers, and gives it the
/// advice and the level for that.
bool explain_as_predicted(const Sample& slow, Finding& made);

// Those that several explanations share. Each is put in the terms of the library that ran.

Candidate shared_uplinks();
Candidate slow_part();
Candidate slow_pcie();
Candidate lost_packets();
/// The library picks another algorithm or protocol at some size.
Candidate changed_method(const Curve& series);
/// What only longer bursts bring out. It is never empty.
std::vector<Candidate> troubles_under_load(const Curve& series);

}  // namespace fabricprobe::explain
