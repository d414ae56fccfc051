// Small losses in much noise, on a large fabric.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <set>

#include "simulation/cluster.hpp"

namespace simulation {
namespace {

struct Tally {
  int faults = 0;
  int found = 0;
  int trials_with_false_accusations = 0;
  int most_rounds = 0;
  double most_seconds = 0;
};

/// Each fault slows a cable both ways, or one way, by 20% to 70%. Half of them cost exactly 20%.
void run_trial(const Wiring& wiring, std::uint64_t seed, Tally& tally) {
  Cluster cluster(wiring, seed);
  cluster.noise = 0.05;
  cluster.spoilt = 0;
  coll::Random random(~seed);
  std::set<std::string> guilty;
  std::vector<int> faults(random.below(11));
  for (int& link : faults) {
    link = static_cast<int>(random.below(wiring.links.size()));
    cluster.health[link].share =
        random.below(2) == 0 ? 0.8 : 0.3 + (0.005 * static_cast<double>(random.below(100)));
    if (random.below(2) == 0) cluster.health[Wiring::back(link)] = cluster.health[link];
    guilty.insert({wiring.name(link), wiring.name(Wiring::back(link))});
  }

  const Printed printed = cluster.isolate({.topology = "fattree:leaves=32,hosts=32"});
  std::set<std::string> named;
  for (const Json& finding : printed.findings) {
    for (const char* key : {"hosts", "links", "switches"})
      named.merge(finding.value(key, std::set<std::string>()));
  }
  tally.faults += static_cast<int>(faults.size());
  for (const int link : faults)
    tally.found +=
        named.contains(wiring.name(link)) || named.contains(wiring.name(Wiring::back(link))) ? 1 : 0;
  tally.trials_with_false_accusations += std::ranges::includes(guilty, named) ? 0 : 1;
  tally.most_rounds = std::max(tally.most_rounds, printed.summary["rounds"].get<int>());
  tally.most_seconds = std::max(tally.most_seconds, cluster.seconds);
}

TEST(Scoreboard, NearlyEveryFaultIsFoundAmong1024NoisyHosts) {
  const Wiring wiring({.leaves = 32, .hosts = 32, .uplinks = 32});
  constexpr int trials = 40;
  Tally tally;
  for (int seed = 0; seed < trials; ++seed) run_trial(wiring, seed, tally);
  fmt::print("found {} of {} faults; {} of {} trials accused wrongly; at most {} rounds and {:.0f} s\n",
             tally.found, tally.faults, tally.trials_with_false_accusations, trials, tally.most_rounds,
             tally.most_seconds);
  EXPECT_GE(tally.found, 0.99 * tally.faults);
  EXPECT_LE(tally.trials_with_false_accusations, trials / 100);
  EXPECT_LE(tally.most_seconds, 60);
}

}  // namespace
}  // namespace simulation
