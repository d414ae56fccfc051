#pragma once

#include "fabricprobe/error.hpp"

namespace fabricprobe {

/// Of JSON, YAML and hwloc's XML, whose libraries take stack for each level.
inline constexpr int max_nesting = 64;

inline void check_nesting(int depth) {
  if (depth > max_nesting) throw InputError("it is nested deeper than the limit of {} levels", max_nesting);
}

}  // namespace fabricprobe
