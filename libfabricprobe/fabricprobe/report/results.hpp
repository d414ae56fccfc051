#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/error.hpp"
#include "fabricprobe/explain/explain.hpp"
#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/results/finding.hpp"
#include "fabricprobe/results/series.hpp"

namespace fabricprobe {

/// The records from one `run` record up to the next.
struct Run {
  std::vector<Record> records;

  [[nodiscard]] const Record& opening() const { return records.front(); }
  [[nodiscard]] std::vector<const Record*> all(const char* kind) const;
  /// Null if there is none.
  [[nodiscard]] const Record* last(const char* kind) const;
  /// A key of its configuration, or null.
  [[nodiscard]] Record setting(const char* key) const;
  /// Whether it is a log of nccl-tests.
  [[nodiscard]] bool imported() const { return opening().contains("log"); }
  /// Whether one of the tools was stopped before its end.
  [[nodiscard]] bool unfinished() const;
};

/// A journal, sorted for reading. A merged one has several runs.
struct Results {
  Results(std::string title, const std::vector<Record>& journal, const ExplainOptions& options = {});

  [[nodiscard]] std::vector<const Record*> all(const char* kind) const;
  /// The summaries of fabric-isolate.
  [[nodiscard]] std::vector<const Record*> isolations() const;

  std::string name;
  std::vector<Run> runs;
  std::vector<Point> points;
  std::vector<Observation> observations;
  /// The findings that stand, and those that only the points or the observations tell of. `details` is the
  /// record.
  std::vector<Finding> faults;
  std::vector<Finding> oddities;   ///< The findings that may be meant.
  std::size_t hangs_overcome = 0;  ///< By a resumed launch.
};

/// The usual rate on each rail, from a summary of fabric-isolate.
std::map<std::string, double> rails_of(const Record& summary);

/// What a run says of itself and of its configuration, in its own order.
std::vector<std::pair<std::string, std::string>> settings_of(const Run& run);

}  // namespace fabricprobe
