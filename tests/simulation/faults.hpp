#pragma once

#include <set>

#include "simulation/cluster.hpp"

namespace simulation {

enum class Ailment : std::uint8_t {
  slow,
  one_way,
  lossy,
  flapping,
  dead,
  corrupting,
  small_mtu,
  // These are planted alone, since other faults can leave a launch no way to provoke them.
  delayed,
  shallow,     ///< A host's port loses packets under incast.
  overloaded,  ///< A switch, or an adapter that sends and receives, carries only part of what its ports
               ///< could.
  hole,        ///< Two hosts cannot reach each other.
};
enum class Place : std::uint8_t { host, cable, leaf, spine, everything };

struct Planted {
  Ailment ailment;
  Place place;
  std::set<std::string> names;  ///< A host's, a switch's, or those of a cable's two ports.
  std::string adapter;          ///< If only one of a host's several has the fault.
  std::vector<int> links;       ///< Those that it has spoilt.
};

double between(double least, double most, coll::Random& random);

/// The links that traffic among these hosts crosses, on all rails.
std::vector<int> links_in_use(const Wiring& wiring, const std::vector<int>& hosts);

/// Whether a fault in that place can start from this link: the one that leaves the host, the switch, or the
/// cable's lower end.
bool starts_at(Place place, const Wiring& wiring, int link);

/// Spoils the part that a link leaves. A slow one keeps 5% to 80% of its rate, a lossy one drops 1% to 5% of
/// packets, and one that flaps has 5% to 50% of its rate for a second or less at a time.
Planted plant(Ailment ailment, Place place, int link, const Wiring& wiring, Cluster& cluster,
              coll::Random& random);

/// Plants one of the ailments that are no state of a single cable, if these hosts can provoke it.
std::optional<Planted> plant_conditional(Ailment ailment, const Wiring& wiring, const std::vector<int>& hosts,
                                         Cluster& cluster, coll::Random& random);

/// Other jobs' traffic between any hosts of the fabric, and processes that take some ranks' cores.
void add_other_work(const Wiring& wiring, Cluster& cluster, coll::Random& random);

/// Says which faults a launch can show at all, from the truth and with none of the product's code.
class Visibility {
 public:
  Visibility(const Wiring& wiring, const Cluster& cluster, const std::vector<int>& hosts);

  /// Whether the other parts, as they truly are, can bring the faulty one a fifth more than it carries, and
  /// can show that they are able to. Another port of each switch must show as much, or the switch would fit
  /// too.
  [[nodiscard]] bool shows(const Planted& fault) const;
  /// What the fastest pair gets at its best.
  [[nodiscard]] double fastest_pair_gbs() const;

 private:
  struct Pair {
    std::vector<int> links;
    std::set<int> broken;  ///< The dead, lossy and flapping cables of its round trip.
  };

  /// What the pairs across a link can bring it, if the other links carry at most `limits`.
  [[nodiscard]] double offer(int link, const std::vector<double>& limits) const;

  const Wiring& wiring_;
  const Cluster& cluster_;
  std::vector<Pair> pairs_;
  std::vector<std::vector<std::size_t>> across_;  ///< By link.
  std::vector<double> shown_;                     ///< By link: the most that it can be seen to carry.
};

}  // namespace simulation
