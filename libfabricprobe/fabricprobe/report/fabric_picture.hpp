#pragma once

#include "fabricprobe/report/shading.hpp"
#include "fabricprobe/report/verdict.hpp"

namespace fabricprobe {

/// Switches in rows by level, with a square above each for every uplink and below it for every host. Squares
/// stay readable at any size; of the lines, and past 64 in a row of the switches, only the worst are drawn.
Html draw_fabric(const Layout& layout, const Shading& shading, const Verdict& verdict);

}  // namespace fabricprobe
