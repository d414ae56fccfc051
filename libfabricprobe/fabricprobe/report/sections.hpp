#pragma once

#include <set>
#include <string>

#include "fabricprobe/report/html.hpp"
#include "fabricprobe/report/results.hpp"
#include "fabricprobe/report/verdict.hpp"

// The parts of a report. Each is empty if the journal has nothing for it.
namespace fabricprobe {

Html plots(const Results& results);
Html point_listing(const Results& results);
Html collision_listing(const Results& results);
Html fabric_pictures(const Results& results, const Verdict& verdict);
Html pair_figures(const Results& results, const Verdict& verdict);
Html observation_listing(const Results& results);
Html counter_listing(const Results& results);
Html inventory_listing(const Results& results);
Html run_listing(const Results& results);

}  // namespace fabricprobe
