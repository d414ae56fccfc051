#pragma once

#include <optional>

#include "fabricprobe/isolate/prober.hpp"

namespace fabricprobe {

/// How much a search does. Whatever looks wrong is retested in any case.
struct Effort {
  bool streams = false;  ///< Without them there are only round trips.
  int probes_to_pass = threshold::probes_to_pass_briefly;
  bool matrix = false;
  double of_rated = threshold::of_rated;
};

/// What a part must show.
enum class Property : std::uint8_t {
  reach,  ///< Round trips come back, and none of them stalls.
  latency,
  bandwidth,
};

/// The rate that the judge of `reach` is given for round trips of which some stalled. All of them came back.
inline constexpr double stalled_reach = 0.5;

/// The judge of one property, and the probes that it has been given.
struct Inquiry {
  Property property;
  Judge judge;
  Ruling ruling;
};

/// What a search has seen.
struct Isolation {
  std::optional<Inquiry> reach;      ///< Empty if no two adapters reached each other.
  std::optional<Inquiry> latency;    ///< Likewise.
  std::optional<Inquiry> bandwidth;  ///< Empty if no streams were wanted, or no path was fit for them.
  bool streams_wanted = false;
  std::vector<ProbeResults> trips;
  std::vector<ProbeResults> streams;
  bool toured_all_groups = false;
  double stream_bytes = 0;
  int rounds = 0;
  bool mpi_failed = false;  ///< Some pairs could not be connected, since MPI is broken between them.
  std::map<int, std::string> errors;  ///< What adapters said when they gave up.

  /// The median of what the adapters that passed have carried, or if none did, of the best few. Zero with no
  /// streams.
  [[nodiscard]] double usual_gbs(const ProbeMap& map) const;
  [[nodiscard]] double usual_latency_us(const ProbeMap& map) const;
};

/// Round trips find what is dead, loses packets or is slow to answer. Streams on the other paths then find
/// what is slow. If the fabric contradicts the map's routes or leaves, the search gives them up, and judges
/// the same probes without them.
Isolation search_for_faults(Cluster& cluster, ProbeMap& map, const Effort& effort, coll::Random& random,
                            const Notify& progress);

}  // namespace fabricprobe
