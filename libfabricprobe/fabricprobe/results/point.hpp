#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "coll/operation.hpp"
#include "fabricprobe/results/record.hpp"

namespace fabricprobe {

/// One row of a sweep, with the keys of its record as docs/formats.md defines them. What was not measured, or
/// could not be predicted, is empty.
struct Point {
  std::string collective;
  std::string algo;
  std::string order;
  int nodes = 0;
  int ranks = 0;
  std::size_t size = 0;   ///< As asked for.
  std::size_t bytes = 0;  ///< As rounded to whole elements.
  std::string type;
  std::string op;
  bool in_place = false;
  std::string pacing;
  std::optional<std::string> ran;  ///< What `auto` or a tuning file chose.
  std::optional<std::string> transport;
  std::optional<std::string> memory;
  std::optional<std::string> path;

  std::optional<double> time_us;
  std::optional<double> time_min_us;
  std::optional<double> time_max_us;
  std::optional<int> samples;
  std::optional<double> algbw;
  std::optional<double> busbw;
  std::optional<double> node_gbs;
  std::optional<std::size_t> wrong;

  std::optional<double> predicted_us;
  std::optional<double> predicted_gbs;
  std::optional<double> lockstep_gbs;
  std::optional<double> bound_gbs;
  std::optional<std::string> busiest_link;
  std::optional<int> busiest_flows;
  std::optional<std::string> routing;
  bool sampled = false;
  std::optional<std::string> verdict;

  /// What tells the points of one sweep apart, fit to show to the user.
  [[nodiscard]] std::string label() const;
  /// The range of its samples, for a table.
  [[nodiscard]] std::string spread() const;
};

Record to_record(const Point& point);
Point to_point(const Record& record);

/// The bytes that the three bandwidths divide by the time.
struct Volume {
  double alg = 0;
  double bus = 0;
  double node = 0;  ///< What the ideal flat algorithm sends out of one node.
};

Volume volume_of(const coll::Operation& operation, int nodes, int per_node);

/// Decimal GB/s. Empty if no time passed.
inline std::optional<double> gbs(double bytes, double seconds) {
  return seconds > 0 ? std::optional(bytes / seconds / 1e9) : std::nullopt;
}

}  // namespace fabricprobe
