// How long a healthy check takes on 1,024 simulated hosts, with one rail and with eight.
#include <fmt/format.h>

#include <chrono>

#include "fabricprobe/isolate/prober.hpp"
#include "simulation/cluster.hpp"
#include "support/scratch_dir.hpp"

namespace {

constexpr int leaves = 16;
constexpr int hosts_per_leaf = 64;

/// The simulated seconds. The director's own work is shown beside them, since it depends on this machine.
double time_check(int rails, double spoilt) {
  const simulation::Wiring wiring(
      {.leaves = leaves, .hosts = hosts_per_leaf, .uplinks = hosts_per_leaf, .rails = rails});
  ScratchDir dir;
  const fabricprobe::NetworkSource told{dir.write("cabling", wiring.ibnetdiscover()),
                                        dir.write("tables", wiring.dump_fts())};
  simulation::Cluster cluster(wiring, 1);
  cluster.spoilt = spoilt;
  const auto start = std::chrono::steady_clock::now();
  const Json summary = cluster.isolate(told).summary;
  const std::chrono::duration<double> computing = std::chrono::steady_clock::now() - start;
  fmt::print("{} rails: {} in {} rounds and {:.1f} simulated s; planning and simulating took {:.1f} s\n",
             rails, summary["result"].get<std::string>(), summary["rounds"].get<int>(), cluster.seconds,
             computing.count());
  return cluster.seconds;
}

bool check(const char* what, double ratio, double most) {
  fmt::print("{}: {:.3f}, at most {} {}\n", what, ratio, most, ratio <= most ? "ok" : "MISSED");
  return ratio <= most;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  // At best each host sends one stream and receives one in every round.
  const double all_pairs =
      ((leaves * hosts_per_leaf) - 1) * (fabricprobe::Prober::stream_seconds + simulation::command_seconds);
  bool met = true;
  for (const double spoilt : {0.0, 0.005}) {
    fmt::print("With {}% of the readings spoilt for no visible reason:\n", 100 * spoilt);
    const double one = time_check(1, spoilt);
    met &= check("eight rails over one", time_check(8, spoilt) / one, 1.5);
    met &= check("one rail over one stream between all pairs", one / all_pairs, 0.05);
  }
  return met ? 0 : 1;
}
