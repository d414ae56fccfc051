// fabric-isolate's search, on simulated measurements.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "fabricprobe/isolate/results.hpp"
#include "fabricprobe/order/orders.hpp"
#include "support/files.hpp"
#include "support/json.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;

/// Flows that share a link get equal parts of it, and every time is off by Gaussian noise.
class SimulatedCluster final : public Cluster {
 public:
  SimulatedCluster(const std::string& topology, double noise, std::uint64_t seed, int per_node = 1)
      : network(network_of(topology)),
        health(network.fabric().links().size(), 1),
        topology_(topology),
        noise_(noise),
        random_(seed) {
    Placement placement{network.fabric().resolve(all_hosts(network.fabric())), per_node};
    random_.shuffle(placement.hosts);
    for (coll::Rank rank(0); rank < placement.ranks(); ++rank) {
      const std::string& host = network.fabric()[placement.host(rank)].name;
      ranks_.push_back({host, host, {rank}});
      endpoints_.push_back(placement.endpoint(network.fabric(), rank));
    }
  }

  [[nodiscard]] const std::vector<RankInfo>& ranks() const override { return ranks_; }
  TrialResult run(const Trial& /*trial*/) override { throw std::logic_error("only probes are expected"); }

  std::vector<double> run(const Probe& probe) override {
    std::vector<Route> routes(probe.pairs.size());
    std::vector<int> flows(health.size());
    for (std::size_t i = 0; i < routes.size(); ++i) {
      network.routing().trace(endpoints_[probe.pairs[i].from], endpoints_[probe.pairs[i].to], routes[i]);
      for (const Hop& hop : routes[i]) collisions += flows[hop.link]++ > 0 && probe.bytes > 0 ? 1 : 0;
    }
    std::vector<double> seconds;
    for (std::size_t i = 0; i < routes.size(); ++i) {
      double share = 1;
      for (const Hop& hop : routes[i]) share = std::min(share, health[hop.link] / flows[hop.link]);
      const bool lags =
          ranks_[probe.pairs[i].from].host == laggard || ranks_[probe.pairs[i].to].host == laggard;
      seconds.push_back(
          (probe.bytes == 0 ? (lags ? 9e-6 : 1e-6) : static_cast<double>(probe.bytes) / (share * 1e10)) /
          (1 + (noise_ * gaussian())));
    }
    return seconds;
  }

  void slow(const std::string& link_name, double share) {
    const auto links = ids<LinkId>(health);
    health.at(*std::ranges::find(links, link_name,
                                 [&](LinkId link) { return network.fabric().name(link); })) = share;
  }

  std::vector<Finding> isolate(bool with_topology = true) {
    const Allocation allocation({.network = {.topology = with_topology ? topology_ : ""}}, this, ignore);
    const ProbeMap map(allocation, random_);
    result = search_for_faults(*this, map, /*matrix=*/false, random_, ignore);
    return findings_of(result, map);
  }

  Network network;
  std::vector<double> health;
  std::string laggard;
  int collisions = 0;
  Isolation result;

 private:
  double gaussian() {
    const auto uniform = [&] { return (static_cast<double>(random_.next() >> 11U) + 1) * 0x1p-53; };
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * M_PI * uniform());
  }

  std::string topology_;
  double noise_;
  coll::Random random_;
  std::vector<RankInfo> ranks_;
  std::vector<EndpointId> endpoints_;
};

std::vector<std::string> accused(const std::vector<Finding>& findings) {
  std::vector<std::string> lines;
  for (const Finding& f : findings) {
    lines.push_back(fmt::format("{} [{}] [{}] {}", f.cause->name, fmt::join(f.hosts, ","),
                                fmt::join(f.links, ","), json(f.details).value("side", f.metric)));
  }
  return lines;
}

TEST(Isolate, TellsSidesLinksAndLatencyApartWithoutACollision) {
  SimulatedCluster cluster("fattree:", 0.02, 1);
  cluster.slow("n002:1", 0.5);
  cluster.slow("leaf2:2", 0.8);
  cluster.slow("spine1:2", 0.5);
  cluster.laggard = "n014";
  EXPECT_THAT(accused(cluster.isolate()),
              ElementsAre("slow-host [n002] [] send", "slow-host [n009] [] receive",
                          "slow-link [] [spine1:2] bandwidth", "slow-host [n014] [] latency"));
  EXPECT_EQ(cluster.collisions, 0);
}

TEST(Isolate, LinksThatAlwaysGoTogetherAreASet) {
  SimulatedCluster cluster("fattree:leaves=2,hosts=4", 0.02, 1);
  cluster.slow("leaf0:6", 0.5);
  const auto findings = cluster.isolate();
  ASSERT_EQ(findings.size(), 1);
  EXPECT_THAT(findings[0].links, testing::UnorderedElementsAre("leaf0:6", "spine1:2"));
  EXPECT_EQ(json(findings[0].details)["ambiguous"], true);
}

TEST(Isolate, WithNoTopologyItStillFindsHostsAndBlamesNoneForALink) {
  for (int seed = 0; seed < 20; ++seed) {
    SimulatedCluster cluster("fattree:leaves=8,hosts=8,uplinks=4", 0.03, seed);
    for (const char* link : {"n021:1", "leaf2:6", "leaf5:10", "spine1:6"}) cluster.slow(link, 0.6);
    EXPECT_THAT(accused(cluster.isolate(/*with_topology=*/false)), ElementsAre("slow-host [n021] [] both"))
        << seed;
  }
}

TEST(Isolate, NoNameInADrainCommandStandsForOtherNodes) {
  SimulatedCluster cluster("fattree:leaves=1,hosts=2", 0, 1);
  coll::Random random(1);
  const Allocation allocation({}, &cluster, ignore);
  std::vector<RailSearch> passes;
  passes.push_back({.map = ProbeMap(allocation, random)});
  const std::vector<std::string> hosts{
      "Node7.example.org", "ALL", "n[1-9]", "a,b", "a b", "a\tb", "a/b", ".x"};
  const IsolationSummary summary = summary_of(hosts, passes, {{.cause = "hang", .hosts = hosts}});
  EXPECT_EQ(summary.exclude, "Node7");
  EXPECT_EQ(summary.drain.size(), 1);
}

TEST(Isolate, NamesTheAdapterOfAHostWithSeveral) {
  SKIP_WITHOUT_CORPUS();
  SimulatedCluster cluster(corpus("fabrics/rail256/ibnetdiscover.txt"), 0.02, 1, 8);
  cluster.slow("gpu07/mlx5_3:1", 0.5);
  const auto findings = cluster.isolate();
  ASSERT_THAT(accused(findings), ElementsAre("slow-host [gpu07] [] send"));
  EXPECT_EQ(findings[0].adapter, "mlx5_3");
}

struct Score {
  int faults = 0;
  int found = 0;
  int trials_with_false_accusations = 0;
  int most_rounds = 0;
};

/// Each fault slows a cable both ways, or one way, by 20% to 70%. Half of them cost exactly 20%.
void run_trial(const std::string& topology, std::uint64_t seed, Score& score) {
  SimulatedCluster cluster(topology, 0.05, seed);
  const Fabric& fabric = cluster.network.fabric();
  coll::Random random(~seed);
  std::set<std::string> guilty;
  std::vector<std::vector<std::string>> faults(random.below(11));
  for (std::vector<std::string>& names : faults) {
    const LinkId link(random.below(fabric.links().size()));
    cluster.health[link] =
        random.below(2) == 0 ? 0.8 : 0.3 + (0.005 * static_cast<double>(random.below(100)));
    if (random.below(2) == 0) cluster.health[reverse(link)] = cluster.health[link];
    for (const LinkId end : {link, reverse(link)})
      names.push_back(fabric[fabric[end].from].is_switch() ? fabric.name(end)
                                                           : fabric[fabric[end].from].name);
    guilty.insert(names.begin(), names.end());
  }

  std::set<std::string> named;
  bool wrongly = false;
  for (Finding& finding : cluster.isolate()) {
    finding.links.insert(finding.links.end(), finding.hosts.begin(), finding.hosts.end());
    named.insert(finding.links.begin(), finding.links.end());
    wrongly |=
        std::ranges::any_of(finding.links, [&](const std::string& name) { return !guilty.contains(name); });
  }
  score.faults += static_cast<int>(faults.size());
  for (const auto& names : faults)
    score.found += named.contains(names[0]) || named.contains(names[1]) ? 1 : 0;
  score.trials_with_false_accusations += wrongly ? 1 : 0;
  score.most_rounds = std::max(score.most_rounds, cluster.result.rounds);
}

TEST(Isolate, FindsNearlyEveryFaultAmong1024NoisyHosts) {
  Score score;
  for (int seed = 0; seed < 200; ++seed) run_trial("fattree:leaves=32,hosts=32", seed, score);
  fmt::print("found {} of {} faults; {} of 200 trials accused wrongly; at most {} rounds\n", score.found,
             score.faults, score.trials_with_false_accusations, score.most_rounds);
  EXPECT_GE(score.found, 0.99 * score.faults);
  EXPECT_LE(score.trials_with_false_accusations, 2);
  EXPECT_LE(score.most_rounds, 64);
}

}  // namespace
}  // namespace fabricprobe
