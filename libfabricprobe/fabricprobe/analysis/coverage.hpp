#pragma once

#include <set>
#include <string>
#include <utility>

#include "fabricprobe/journal/run.hpp"

namespace fabricprobe {

/// What some runs checked, and how. Not checked is not healthy.
class Coverage {
 public:
  explicit Coverage(const Runs& runs);

  /// Whether they did with all of a finding's parts what it takes to find it. If not, their silence says
  /// nothing.
  [[nodiscard]] bool would_find(const Finding& finding) const;

 private:
  void add(Check check, const std::vector<std::string>& hosts, const std::string& adapter = "");
  void add_probes(const Probed& probed, const Cabling* cabling);

  std::set<std::pair<Check, std::string>> checked_;  ///< Hosts, adapters, links, and "" for the check itself.
};

}  // namespace fabricprobe
