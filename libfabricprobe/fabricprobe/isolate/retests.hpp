#pragma once

#include <optional>

#include "fabricprobe/isolate/evidence.hpp"

namespace fabricprobe {

/// How paths of one kind are retested.
struct Retests {
  Evidence::Finder find;
  PathFilter usable;
  /// Times a round and adds its readings to the evidence. It returns how they contradict the map, if they do.
  std::function<std::optional<std::string>(const ProbeRound&)> run;
  int for_crowded = 0;  ///< Rounds for paths that were slow only among other flows.
};

/// Retests until nothing is in doubt, or the rounds run out. It stops early with what contradicts the map.
std::optional<std::string> retest(const ProbeMap& map, Evidence& evidence, const Retests& retests);

/// "n001>n005".
std::string name_of(const Path& path, const ProbeMap& map);

}  // namespace fabricprobe
