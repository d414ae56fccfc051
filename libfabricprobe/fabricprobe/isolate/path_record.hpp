#pragma once

#include <algorithm>
#include <vector>

#include "fabricprobe/isolate/probe_map.hpp"

namespace fabricprobe {

/// How one probe of a path did.
struct Reading {
  /// A round trip that stalled, and one that never came back.
  static constexpr double stalled = -1;
  static constexpr double silent = -10;

  double level = 0;  ///< The logarithm of its share of what is expected.
  double allowance =
      0;  ///< Likewise of what is expected, against an adapter's usual rate. Links may be slower.
  bool crowded = false;  ///< Other flows may have been in its way.
  bool solo = false;     ///< No other flow ran at all.
  bool retest = false;
};

/// What counts as slow, given the relative spread among healthy paths.
struct Tolerance {
  double noise = 0.02;

  /// A loss of a tenth, or more where readings scatter.
  [[nodiscard]] double slow() const { return -std::max(0.105, 2 * noise); }
  /// A loss of a quarter, which chance does not explain.
  [[nodiscard]] double clearly_slow() const { return -std::max(0.29, 5 * noise); }
  /// What a part must have reached to be cleared of slowing a path to `level`.
  [[nodiscard]] double clears(double level) const {
    return std::min(std::max(level / 2, level + (3 * noise)), -noise);
  }
};

enum class Condition : std::uint8_t {
  good,      ///< What slow readings it had did not recur.
  crowded,   ///< It has been slow only among other flows, and not yet been timed apart.
  doubtful,  ///< It needs more retests.
  slow,      ///< Every time.
  unsteady,  ///< Time and again.
};

/// All that has been seen of one path.
struct PathRecord {
  /// So many retests in a row last two seconds, and see a fault that comes and goes.
  static constexpr int watch = 8;

  Path path;
  std::vector<Reading> readings;
  int retests_wanted = 0;  ///< If it was chosen to clear a part.

  // These follow from the readings.
  Condition condition = Condition::good;
  double level = 0;  ///< The middle of its readings, or if it is unsteady of the slow ones.
  int retests = 0;
  bool watched = false;     ///< It has been good for a whole watch, and never clearly slow.
  bool needs_solo = false;  ///< A collision on a hidden cable has yet to be ruled out.

  void add(const Reading& reading, const Tolerance& tolerance);
  [[nodiscard]] bool bad() const { return condition == Condition::slow || condition == Condition::unsteady; }
};

}  // namespace fabricprobe
