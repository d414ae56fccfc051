#pragma once

namespace fabricprobe {

struct Unit {
  const char* name;
  double scale = 1;  ///< What a figure in GB/s or in microseconds is multiplied by.
};

/// GB/s, unless a node's `gbs` would be mostly zeros in that, as a laboratory's are.
constexpr Unit unit_for_rate(double gbs) {
  return gbs > 0 && gbs < 0.1 ? Unit{"MB/s", 1000} : Unit{"GB/s"};
}

}  // namespace fabricprobe
