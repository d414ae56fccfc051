#pragma once

#include <array>
#include <string>
#include <vector>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/explain/explain.hpp"

namespace fabricprobe {

enum class Standing : std::uint8_t {
  fault,
  warning,
  fine,
  unjudged,  ///< There is nothing to hold the figures against, or nothing was measured.
};

constexpr auto names_of(Standing /*unused*/) {
  return std::to_array<std::string_view>({"fault", "warning", "fine", "unjudged"});
}

/// All that is concluded from some runs. Every command only presents it, and takes its exit status from it.
struct Assessment {
  Standing standing = Standing::unjudged;
  std::string headline;
  /// What the runs recorded, as it stands now, and then what follows from their figures, subject by subject.
  std::vector<Finding> findings;
  /// What a reader should know first, the gravest first: every fault, each kind of warning, and the main
  /// figures.
  std::vector<Finding> summary;
  std::vector<std::string> failed;  ///< Each cause of a fault, with its culprits.
  std::vector<std::string> open;    ///< What was not checked, or not explained.

  [[nodiscard]] Result result() const {
    if (standing == Standing::fault) return Result::fail;
    return open.empty() ? Result::pass : Result::incomplete;
  }
  /// With `strict`, a result that is incomplete exits as one that has failed.
  [[nodiscard]] ExitStatus status(bool strict = false) const {
    return result() == Result::fail || (strict && result() != Result::pass) ? ExitStatus::fault
                                                                            : ExitStatus::fine;
  }
  [[nodiscard]] std::vector<Finding> at(Level level) const;
};

/// Throws InputError.
Assessment assess(const Runs& runs, const ExplainOptions& options = {});

}  // namespace fabricprobe
