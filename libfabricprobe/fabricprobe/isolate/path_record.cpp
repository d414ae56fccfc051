#include "fabricprobe/isolate/path_record.hpp"

#include "fabricprobe/base/statistics.hpp"

namespace fabricprobe {
namespace {

constexpr int retests_to_convict = 6;
constexpr int retests_of_silence = 2;
constexpr std::size_t strikes_to_convict = 4;
constexpr int most_retests = 32;

}  // namespace

void PathRecord::add(const Reading& reading, const Tolerance& tolerance) {
  readings.push_back(reading);
  retests += reading.retest ? 1 : 0;

  const bool slow_solo =
      std::ranges::any_of(readings, [&](const Reading& r) { return r.solo && r.level < tolerance.slow(); });
  std::vector<double> levels;
  std::vector<double> strikes;
  int calm = 0;
  for (const Reading& seen : readings) {
    // Company can only slow a flow, and is no excuse for one that is slow by itself too.
    if (seen.crowded && seen.level < tolerance.slow() && !(slow_solo && seen.retest)) continue;
    levels.push_back(seen.level);
    const bool strike = seen.level < tolerance.clearly_slow();
    if (strike) strikes.push_back(seen.level);
    calm = strike ? 0 : calm + (seen.retest ? 1 : 0);
  }
  watched = strikes.empty() && calm >= watch && median(levels) >= tolerance.slow();
  if (levels.empty()) {
    level = std::ranges::max(readings, {}, &Reading::level).level;
    condition = Condition::crowded;
    needs_solo = retests > 0 && path.hidden;
    return;
  }

  level = median(levels);
  const Condition undecided = retests < most_retests ? Condition::doubtful : Condition::good;
  const bool lags = level < tolerance.slow();
  // Packets are lost by chance, so even a path that stalls every time has a fault that comes and goes.
  const bool always = lags && level != Reading::stalled && quantile(levels, 0.9) < tolerance.clears(level);
  if (always && retests >= (level <= Reading::silent ? retests_of_silence : retests_to_convict)) {
    condition = Condition::slow;
  } else if (!always && retests >= retests_to_convict && strikes.size() >= strikes_to_convict) {
    condition = Condition::unsteady;
    level = median(strikes);
  } else {
    const bool open = lags || (!strikes.empty() && calm < watch);
    condition = open ? undecided : Condition::good;
  }
  needs_solo = bad() && path.hidden && !path.trunks.empty() && !slow_solo;
  if (needs_solo) condition = undecided;
}

}  // namespace fabricprobe
