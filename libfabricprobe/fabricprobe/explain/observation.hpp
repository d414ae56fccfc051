#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fabricprobe/results/record.hpp"

namespace fabricprobe {

enum class Level : std::uint8_t {
  note,
  warning,  ///< It costs speed, but may be how the machine was built.
  fault,
};

constexpr auto names_of(Level /*unused*/) {
  return std::to_array<std::string_view>({"note", "warning", "fault"});
}

/// One thing that can be said about some results. All of its text is plain, and may hold names from a log.
struct Observation {
  std::string topic;  ///< Such as "floor" or "cliff". For a fault it is the finding's cause.
  Level level = Level::note;
  std::string observed;  ///< What the results state, and arithmetic on it. Empty for a model.
  std::string inferred;  ///< What that probably means. It may be wrong.
  std::string next;
  std::string command;  ///< One that carries out `next`, fit to paste into a shell.
  std::vector<std::string> hosts;
  std::vector<std::string> links;
  Record figures = Record::object();
  std::vector<Record> records;  ///< The `collision` or `placement` records that go with it.
  std::string subject;          ///< The run or runs that it is about.
};

Record to_record(const Observation& observation);
/// A fault as a `finding` record.
Record to_finding(const Observation& fault);

/// And the other way round. Throws InputError.
Observation to_observation(const Record& finding);

/// A paragraph for a terminal.
std::string describe_observation(const Observation& observation);

}  // namespace fabricprobe
