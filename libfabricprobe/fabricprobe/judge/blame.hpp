#pragma once

#include <string>
#include <vector>

#include "coll/index.hpp"

namespace fabricprobe {

/// Anything on a path that can be at fault: a host, one side of an adapter, a link.
using Part = coll::Index<struct PartTag>;

/// A part that would explain some bad paths.
struct Suspect {
  std::vector<Part> parts;             ///< One, or several that these paths cannot tell apart.
  std::vector<std::size_t> bad_paths;  ///< Those that no likelier suspect explains.
};

/// Finds the parts behind bad paths, each given as its parts that nothing has cleared. A part that is alone
/// on a path must be bad, so those come first. After them the part on most of the paths that are left is
/// taken, again and again.
std::vector<Suspect> find_suspects(const std::vector<std::vector<Part>>& bad_paths);

/// A path that simply passed or failed, with its parts by name.
struct PathOutcome {
  std::vector<std::string> parts;
  bool bad = false;
};

struct Culprit {
  std::vector<std::string> parts;      ///< One, or several that the paths cannot tell apart.
  std::vector<std::size_t> bad_paths;  ///< Those that no likelier culprit explains.
  bool proven = false;                 ///< On two of them at least, nothing else fits as well.
};

/// Blame for such paths, the likeliest culprit first.
std::vector<Culprit> blame(const std::vector<PathOutcome>& paths);

/// The parts each of which would explain all bad paths by itself.
std::vector<std::string> sole_causes(const std::vector<PathOutcome>& paths);

}  // namespace fabricprobe
