#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "fabricprobe/results/record.hpp"

namespace fabricprobe {

/// Something that is wrong with the cluster.
struct Finding {
  std::string cause;  ///< Such as "slow-cable" or "hang".
  std::vector<std::string> hosts;
  std::vector<std::string> links;
  std::string evidence;  ///< One line.
  std::string advice;
  Record details = Record::object();  ///< Further keys of the record.
};

/// False for what is worth knowing, but may be meant.
inline bool is_fault(std::string_view cause) {
  return cause != "host-differs" && cause != "far-device" && cause != "left-out";
}

inline Record to_record(const Finding& finding) {
  Record record{{"kind", "finding"},      {"cause", finding.cause},       {"hosts", finding.hosts},
                {"links", finding.links}, {"evidence", finding.evidence}, {"advice", finding.advice}};
  record.update(finding.details);
  return record;
}

}  // namespace fabricprobe
