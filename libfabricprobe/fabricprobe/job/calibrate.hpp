#pragma once

#include "fabricprobe/job/hardware.hpp"
#include "fabricprobe/journal/entry.hpp"

namespace fabricprobe {

/// What all the ranks of a node send at once, at most.
inline constexpr std::size_t largest_calibration_bytes = 32U << 20U;

/// Measures up to three pairs of hosts, each alone, and keeps the best so that one bad host cannot set the
/// standard. Where the topology does not say how many uplinks a leaf has, it measures that too. `typical` is
/// the largest trial that is to come. The pool must have two hosts. Throws Stall.
Calibration calibrate(Cluster& cluster, const Allocation& allocation, const Hardware& hardware,
                      const Trial& typical, std::vector<Finding>& findings);

/// The uplinks of a leaf whose `flows` got so many hosts' rates between them, which must be the mean of
/// several draws if they were hashed. Empty if they may be as many as the flows.
std::optional<int> count_uplinks(double carried, int flows, bool hashed);

/// The messages that one pair sends in a probe.
struct Stream {
  std::size_t bytes = 0;
  int messages = 1;

  [[nodiscard]] double total() const { return static_cast<double>(bytes) * messages; }
};

/// The stream that takes about `seconds` at `gbs`, in messages of at most `most_bytes`.
Stream stream_for(double gbs, double seconds, std::size_t most_bytes);

/// Finds the rate to size streams by. `time` runs one, and returns the GB/s of the fastest pair.
double find_pace(double seconds, std::size_t most_bytes, const std::function<double(const Stream&)>& time);

}  // namespace fabricprobe
