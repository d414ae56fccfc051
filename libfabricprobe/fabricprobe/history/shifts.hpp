#pragma once

#include <optional>
#include <vector>

#include "fabricprobe/history/history.hpp"

namespace fabricprobe {

/// A lasting change of one gauge. Runs are given by their places in the routine.
struct Shift {
  const Track* track = nullptr;
  std::size_t before = 0;            ///< The last run at the old level.
  std::size_t since = 0;             ///< The next that measured it.
  std::size_t settled = 0;           ///< The first at the new level, or for a drift that goes on the last.
  std::size_t last = 0;              ///< The last that measured it.
  std::optional<std::size_t> until;  ///< The first in which a loss was made good.
  double was = 0;
  double is = 0;
  double gain = 0;  ///< The logarithm of how much better it has become, against its peers if it has any.
  bool confirmed = false;  ///< Whether enough runs saw the worse level to rule out a busy night.

  [[nodiscard]] bool gradual() const { return settled > since; }
};

/// `least` is the smallest share that counts for a host or a cable. Those are judged against their peers of
/// the same run, which takes out what all have in common. Figures with no peers must change by more.
std::vector<Shift> find_shifts(const Routine& routine, double least);

}  // namespace fabricprobe
