#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabricprobe/assess/assess.hpp"

namespace fabricprobe {

/// How much longer something may take, in percent.
struct CompareTolerance {
  double percent = 10;
  /// Further, of the part of its time that is latency, which varies far more from one launch to the next.
  double latency_percent = 50;
};

/// The time of a point, and the range of its samples without strays. With no spread the three are equal.
struct Timing {
  double us = 0;
  double least_us = 0;
  double most_us = 0;
};

enum class Trend : std::uint8_t {
  same,
  slower,
  faster,
  unclear,  ///< Slower than the tolerance allows, but the two ranges overlap.
};

/// `latency_us` is the part of the time that does not grow with the size.
Trend judge(const Timing& before, const Timing& after, double latency_us, const CompareTolerance& tolerance);

struct Match {
  Point point;  ///< The earlier one.
  Point again;
  Timing before;
  Timing after;  ///< Scaled to the earlier size, if the sweeps chose different ones.
  Trend trend = Trend::same;
  std::string hosts;  ///< Where logs of several sets of hosts are compared.
};

struct Matching {
  std::vector<Match> matches;
  std::vector<Point> only_before;
  std::vector<Point> only_after;
};

/// How a point moved its bytes, such as "verbs, cuda memory, staged". Empty if that is unknown.
std::string means_of(const Point& point);

/// Pairs the points that ran the same operation in the same way. Repeats of a point are pooled, and a
/// measurement is never paired with a prediction.
Matching match_points(const Runs& before, const Runs& after, const CompareTolerance& tolerance);

/// The first thing that keeps all points of one from those of the other, as "nodes: 4, 8 against 16".
std::string obstacle(const Matching& matching);

/// Something that was not the same in two runs. A value that one of them lacks is empty.
struct Difference {
  std::string what;
  std::string before;
  std::string after;
  std::vector<std::string> hosts;  ///< If it is a property of some.
};

/// In hardware, cabling, placement and options. What only one of the journals records is no difference.
std::vector<Difference> setup_differences(const Runs& before, const Runs& after);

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
Comparison compare(const AssessedRuns& before, const AssessedRuns& after, const CompareTolerance& tolerance);

}  // namespace fabricprobe
