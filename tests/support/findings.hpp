#pragma once

#include <fmt/ranges.h>

#include "support/json.hpp"

/// Each fault and warning as "slow-host n002 send", with a question mark unless it is proven.
inline std::vector<std::string> accused(const Records& findings) {
  std::vector<std::string> lines;
  for (const Json& finding : findings) {
    if (finding.value("level", "") == "note") continue;
    std::vector<std::string> words{finding["cause"]};
    for (const char* key : {"switches", "hosts", "links"})
      std::ranges::copy(finding.value(key, std::vector<std::string>()), std::back_inserter(words));
    for (const char* key : {"adapter", "side"}) {
      if (!finding.value(key, "").empty()) words.push_back(finding[key]);
    }
    lines.push_back(fmt::format("{}{}", fmt::join(words, " "), finding.value("proven", true) ? "" : "?"));
  }
  return lines;
}
