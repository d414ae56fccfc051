#pragma once

#include "fabricprobe/isolate/evidence.hpp"

namespace fabricprobe {

inline constexpr std::size_t largest_probe_bytes = 16U << 20U;

struct HighLatency {
  NicId nic;
  double latency_us = 0;
};

struct SlowPart : Suspect {
  double expected_gbs = 0;
};

struct Isolation {
  std::vector<SlowPart> faults;
  int unresolved = 0;  ///< Suspects that the rounds ran out on.
  std::vector<HighLatency> high_latencies;
  std::deque<Reading> observations;
  double usual_gbs = 0;
  double usual_latency_us = 0;
  double noise = 0;
  std::size_t bytes = 0;  ///< Of one probe.
  int rounds = 0;
};

/// Screens everything, and retests the suspects until each is cleared or confirmed. With `matrix` the
/// screening also has every pair.
Isolation search_for_faults(Cluster& cluster, const ProbeMap& map, bool matrix, coll::Random& random,
                            const Notify& progress);

}  // namespace fabricprobe
