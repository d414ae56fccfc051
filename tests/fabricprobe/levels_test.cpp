// A switch's level follows from the cabling, wherever hosts happen to be.
#include <gmock/gmock.h>

#include "fabricprobe/audit/audit.hpp"
#include "fabricprobe/topology/assumed_routing.hpp"
#include "fabricprobe/topology/builder.hpp"
#include "support/files.hpp"

namespace fabricprobe {
namespace {

/// A switch's name starts with the level that it should get.
class Sketch {
 public:
  Sketch& join(const std::string& a, const std::string& b) {
    builder_.cable(next_port(a), next_port(b), infiniband_rate(4, "NDR"));
    return *this;
  }

  Sketch& hosts(const std::string& name, int count) {
    for (int i = 0; i < count; ++i) {
      const NodeId host = builder_.invent(NodeKind::adapter, fmt::format("{}-{} mlx5_0", name, i));
      builder_.cable(next_port(name), {host, 1}, infiniband_rate(4, "NDR"));
    }
    return *this;
  }

  /// Leaves `1pPlL` with so many hosts each, spines `2pPsS`, and with several pods, cores `3sScC`.
  Sketch& pods(const std::vector<std::vector<int>>& counts) {
    for (int pod = 0; const std::vector<int>& leaves : counts) {
      for (int leaf = 0; const int count : leaves) {
        const std::string name = fmt::format("1p{}l{}", pod, leaf++);
        join(name, fmt::format("2p{}s0", pod)).join(name, fmt::format("2p{}s1", pod)).hosts(name, count);
      }
      for (int core = 0; core < 4 && counts.size() > 1; ++core)
        join(fmt::format("2p{}s{}", pod, core / 2), fmt::format("3s{}c{}", core / 2, core % 2));
      ++pod;
    }
    return *this;
  }

  Network network() {
    auto fabric = std::make_unique<const Fabric>(std::move(builder_).build("sketch", {}));
    auto routing = std::make_unique<AssumedRouting>(*fabric, RoutingModel::modulo);
    return {std::move(fabric), std::move(routing), {}};
  }

  std::vector<std::string> misjudged() {
    const Network built = network();
    std::vector<std::string> wrong;
    for (const Node& node : built.fabric().nodes()) {
      if (node.is_switch() && node.level != node.name[0] - '0')
        wrong.push_back(fmt::format("{} is on level {}", node.name, node.level));
    }
    return wrong;
  }

 private:
  FabricBuilder::Port next_port(const std::string& name) {
    FabricBuilder::Port& port = ports_[name];
    if (port.number++ == 0) port.node = builder_.invent(NodeKind::switch_chip, name);
    return port;
  }

  FabricBuilder builder_;
  std::map<std::string, FabricBuilder::Port> ports_;
};

using testing::IsEmpty;

TEST(Levels, HostsOnSpinesAndCoresChangeNothing) {
  for (const int count : {1, 4, 7}) {
    EXPECT_THAT(Sketch().pods({{4, 4, 4}}).hosts("2p0s0", count).misjudged(), IsEmpty()) << count;
    for (const char* name : {"2p1s0", "3s1c0"})
      EXPECT_THAT(Sketch().pods({{4, 4}, {4, 4}}).hosts(name, count).misjudged(), IsEmpty()) << name << count;
  }
  Sketch everywhere;
  everywhere.pods({{4, 4}, {4, 4}, {4, 4}});
  for (const char* name : {"3s0c0", "3s0c1", "3s1c0", "3s1c1", "2p0s0", "2p0s1"}) everywhere.hosts(name, 2);
  EXPECT_THAT(everywhere.misjudged(), IsEmpty());
}

TEST(Levels, ALeafWithFewHostsOrNoneIsALeaf) {
  EXPECT_THAT(Sketch().pods({{8, 8, 1}}).hosts("2p0s0", 3).hosts("2p0s1", 3).misjudged(), IsEmpty());
  EXPECT_THAT(Sketch().pods({{4, 0, 4}}).misjudged(), IsEmpty());
  EXPECT_THAT(Sketch().pods({{4, 0}, {4, 4}, {0, 0}}).misjudged(), IsEmpty());
  EXPECT_THAT(Sketch().pods({{4, 4}, {0, 0}}).misjudged(), IsEmpty());
}

TEST(Levels, ASwitchMayHangFromALeafOrFromTheCores) {
  EXPECT_THAT(Sketch().pods({{8, 8, 8}}).join("1p0l0", "1side").hosts("1side", 3).misjudged(), IsEmpty());
  const auto storage = [](Sketch& sketch) -> Sketch& {
    return sketch.pods({{4, 4}, {4, 4}}).join("1io", "3s0c0").hosts("1io", 4);
  };
  Sketch first;
  EXPECT_THAT(storage(first).misjudged(), IsEmpty());
  Sketch second;
  EXPECT_THAT(audit_fabric(storage(second).network(), {}, nullptr).findings, IsEmpty());
}

TEST(Levels, ALostUplinkChangesNothing) {
  EXPECT_THAT(
      Sketch().pods({{4, 4, 4}}).join("1last", "2p0s0").hosts("1last", 8).hosts("2p0s1", 1).misjudged(),
      IsEmpty());
}

TEST(Levels, InARingAllAreLeavesAndInADragonflyPlusSpinesAreSpines) {
  Sketch ring;
  for (int i = 0; i < 7; ++i)
    ring.join(fmt::format("1r{}", i), fmt::format("1r{}", (i + 1) % 7)).hosts(fmt::format("1r{}", i), 4);
  EXPECT_THAT(ring.misjudged(), IsEmpty());

  Sketch dragonfly;
  for (int group = 0; group < 4; ++group) {
    for (int i = 0; i < 2; ++i) {
      const std::string leaf = fmt::format("1g{}l{}", group, i);
      dragonfly.hosts(leaf, 4)
          .join(leaf, fmt::format("2g{}s0", group))
          .join(leaf, fmt::format("2g{}s1", group));
      for (int other = 0; other < group; ++other)
        dragonfly.join(fmt::format("2g{}s{}", group, i), fmt::format("2g{}s{}", other, i));
    }
  }
  EXPECT_THAT(dragonfly.hosts("2g1s0", 1).misjudged(), IsEmpty());
}

TEST(Levels, EachSubnetHasItsOwn) {
  EXPECT_THAT(Sketch()
                  .pods({{40, 40, 40}})
                  .join("1a", "2top")
                  .join("1b", "2top")
                  .hosts("1a", 2)
                  .hosts("1b", 2)
                  .hosts("2top", 1)
                  .misjudged(),
              IsEmpty());
}

}  // namespace
}  // namespace fabricprobe
