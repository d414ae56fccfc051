#pragma once

#include <string>
#include <vector>

#include "coll/index.hpp"

namespace fabricprobe {

/// Anything on a path that can be at fault: a host, one side of an adapter, a link.
using Part = coll::Index<struct PartTag>;

/// How one path did.
struct PathResult {
  std::vector<Part> parts;
  double level = 0;       ///< The logarithm of its share of the expected rate.
  bool retest = false;    ///< It ran with nothing else on its parts.
  bool doubtful = false;  ///< If it was slow, that may have been a collision.
};

/// A part that would explain some bad paths.
struct Suspect {
  /// The likeliest first, and then any that the paths so far cannot tell from it.
  std::vector<Part> parts;
  double share = 1;                    ///< Of the expected rate.
  std::vector<std::size_t> bad_paths;  ///< Those that no likelier suspect explains.
  int retests = 0;
  bool confirmed = false;  ///< By retests alone.
};

/// Finds the parts behind bad paths. A path runs at the pace of its slowest part, so one good path speaks for
/// all its parts, while a bad one only says that some part is bad. Each path gives log odds that it is bad,
/// from the spread among its peers, and the parts with the best odds are taken to explain the bad paths, one
/// after another.
class Blame {
 public:
  /// A path below this level is likelier bad than good: it has lost about a tenth.
  static const double bad_level;

  /// `noise` is the relative spread among healthy paths.
  Blame(std::size_t parts, double noise) : crossing_(parts), noise_(noise) {}

  void add(PathResult path);

  [[nodiscard]] std::vector<Suspect> suspects() const;
  [[nodiscard]] const std::vector<PathResult>& paths() const { return paths_; }
  [[nodiscard]] const std::vector<std::size_t>& paths_across(Part part) const { return crossing_[part]; }

 private:
  struct Odds {
    double total = 0;
    double in_retests = 0;
    std::vector<std::size_t> bad_paths;
    int retests = 0;
  };

  [[nodiscard]] Odds odds_against(Part part, const std::vector<double>& explained) const;
  [[nodiscard]] double level_of(Part part) const;

  std::vector<PathResult> paths_;
  std::vector<std::vector<std::size_t>> crossing_;
  double noise_;
};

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
