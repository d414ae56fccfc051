#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "fabricprobe/report/results.hpp"

namespace fabricprobe {

/// What a reader should know before anything else.
struct Verdict {
  enum class Level : std::uint8_t {
    fault,    ///< The journal has a finding.
    warning,  ///< Slower than predicted, slowed by collisions, unfinished, or with an observation that warns.
    fine,
    unjudged,  ///< There is nothing to hold the figures against, or nothing was measured.
  };
  struct Remark {
    std::string title;
    std::string evidence;
    std::string advice;
  };

  Level level = Level::fine;
  std::string headline;
  std::vector<Remark> remarks;  ///< The gravest first.

  /// For the pictures: the hosts by their keys, each with an adapter or with "" for all of them.
  std::set<std::pair<std::string, std::string>> hosts;
  std::set<std::string> links;

  [[nodiscard]] const char* level_name() const;
  [[nodiscard]] bool accuses(const std::string& host, const std::string& adapter) const;
};

Verdict verdict_of(const Results& results);

/// A cause or a topic as a heading: "Slow host" for "slow-host".
std::string topic_in_words(std::string topic);

/// Ranks `load` records, from zero for no slowdown. A collision in an order that jobs use matters more than
/// one in an order that is meant to collide.
std::pair<int, double> concern_of(const Record& load);

}  // namespace fabricprobe
