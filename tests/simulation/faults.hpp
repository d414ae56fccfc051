#pragma once

#include <set>

#include "simulation/cluster.hpp"

namespace simulation {

enum class Ailment : std::uint8_t { slow, one_way, lossy, flapping, dead };
enum class Place : std::uint8_t { host, cable, leaf, spine, everything };

struct Planted {
  Ailment ailment;
  Place place;
  std::set<std::string> names;  ///< A host's, a switch's, or those of a cable's two ports.
  std::string adapter;          ///< If only one of a host's several has the fault.
};

/// Spoils a part that traffic among these hosts crosses. A slow one keeps 20% to 70% of its rate, a lossy one
/// drops 1% to 5% of packets, and one that flaps is slow for a second or less at a time.
Planted plant(Ailment ailment, Place place, const Wiring& wiring, const std::vector<int>& hosts,
              Cluster& cluster, coll::Random& random);

}  // namespace simulation
