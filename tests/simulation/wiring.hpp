#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coll/random.hpp"

// A cluster that shares no code with the product's topology or its model. The product learns of it only what
// a user's files would tell.
namespace simulation {

struct Shape {
  int pods = 1;    ///< With more than one, there is a third level.
  int leaves = 4;  ///< Of each pod and rail.
  int hosts = 4;   ///< Of each leaf.
  int uplinks = 4;
  int rails = 1;
};

/// Switches, adapters, cables and forwarding tables. With two levels and one rail, its names and first routes
/// are those of a `fattree:`.
class Wiring {
 public:
  struct Node {
    std::string name;
    int level = 0;           ///< Zero is an adapter, and one a leaf.
    std::vector<int> out;    ///< By port, from 1.
    std::vector<int> up;     ///< Those of `out` that lead up.
    std::vector<int> table;  ///< The link to each adapter.
  };
  /// One direction of a cable. The other has the number that differs in the last bit.
  struct Link {
    int from;
    int to;
    int port;
    double gbs = 50;  ///< The data rate of InfiniBand's EDR, HDR, NDR or XDR.
  };

  explicit Wiring(const Shape& wanted);

  [[nodiscard]] int hosts() const { return shape.pods * shape.leaves * shape.hosts; }
  [[nodiscard]] int adapters() const { return hosts() * shape.rails; }
  /// Adapters are the first nodes.
  [[nodiscard]] int adapter(int host, int rail) const { return (host * shape.rails) + rail; }
  [[nodiscard]] static std::string host_name(int host);
  [[nodiscard]] static int back(int link) { return static_cast<int>(static_cast<unsigned>(link) ^ 1U); }
  /// "leaf1:6", or for a host's end "n005".
  [[nodiscard]] std::string name(int link) const;
  [[nodiscard]] int link_named(const std::string& wanted) const;
  /// By the tables, or with a `hash` by one of the ways up that it picks.
  [[nodiscard]] std::vector<int> path(int from, int to, std::optional<std::uint64_t> hash = {}) const;
  void set_rate(int link, double gbs) { links[link].gbs = links[back(link)].gbs = gbs; }

  /// Gives about `percent` of the destinations other ways up, as a subnet manager does after a change. Each
  /// switch chooses by itself, unless `in_concert`.
  void reroute(int percent, bool in_concert, coll::Random& random);

  [[nodiscard]] std::string ibnetdiscover() const;
  [[nodiscard]] std::string dump_fts() const;
  [[nodiscard]] std::string topology_conf() const;

  Shape shape;
  std::vector<Node> nodes;
  std::vector<Link> links;

 private:
  int add_node(const std::string& name, int level);
  void add_cable(int lower, int upper);
  void add_pod(int pod, const std::vector<int>& cores);
  void route_down(int node, int adapter);
  [[nodiscard]] std::string describe_peer(int link) const;
};

}  // namespace simulation
