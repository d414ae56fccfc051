#pragma once

#include <optional>

#include "fabricprobe/isolate/evidence.hpp"
#include "fabricprobe/job/calibrate.hpp"

namespace fabricprobe {

/// How much a search screens. Whatever looks wrong is retested alike.
struct Effort {
  int turns = 0;      ///< Streams between neighbours. With none, there are only round trips.
  int crossings = 2;  ///< Streams across each link.
  bool matrix = false;
};

struct HighLatency {
  NicId nic;
  double latency_us = 0;
};

/// What a search has seen.
struct Isolation {
  std::optional<Evidence> echoes;   ///< Empty if no two adapters reached each other.
  std::optional<Evidence> streams;  ///< Empty if none were wanted, or no path was fit for them.
  bool streams_wanted = false;
  std::vector<HighLatency> high_latencies;
  double usual_gbs = 0;
  double usual_latency_us = 0;
  double best_gbs = 0;  ///< Of the fastest neighbours.
  Stream stream;
  int rounds = 0;
  bool mpi_failed = false;  ///< Some pairs could not be connected, since MPI is broken between them.
  std::map<NicId, std::string> errors;  ///< What adapters said when they gave up.

  [[nodiscard]] double gbs(const Reading& reading) const;
  /// The whole parts of all its faults.
  [[nodiscard]] std::set<Part> suspects() const;
};

/// Round trips find what is dead or loses packets. Streams on the other paths then find what is slow. If the
/// fabric contradicts the map's routes or leaves, the search gives them up and begins again.
Isolation search_for_faults(Cluster& cluster, ProbeMap& map, const Effort& effort, coll::Random& random,
                            const Notify& progress);

}  // namespace fabricprobe
