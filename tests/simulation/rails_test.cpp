// Both default sweeps on 64 healthy hosts, each with eight rails of 50 GB/s and cores that sum 5 GB/s.
#include "coll/names.hpp"
#include "fabricprobe/render/figure.hpp"
#include "simulation/sweeps.hpp"

namespace simulation {
namespace {

using fabricprobe::Verdict;

class EightRails : public SimulatedSweep, public testing::WithParamInterface<coll::Collective> {};
INSTANTIATE_TEST_SUITE_P(Scoreboard, EightRails,
                         testing::Values(coll::Collective::alltoall, coll::Collective::allreduce),
                         [](const auto& test) { return std::string(coll::name(test.param)); });

TEST_P(EightRails, NothingIsAccusedAndTheOrdersLieApart) {
  const Wiring wiring({.leaves = 8, .hosts = 8, .uplinks = 8, .rails = 8});
  know_all_of(wiring);
  Cluster cluster(wiring, 1, {}, 8);
  const fabricprobe::Run run = sweep(&cluster, GetParam());
  EXPECT_THAT(run.all<fabricprobe::Finding>(), testing::IsEmpty());
  for (const fabricprobe::Point& point : run.all<fabricprobe::Point>())
    EXPECT_NE(point.verdict, Verdict::slower_than_predicted)
        << point.label() << ": " << *point.transfers_gbs << " of " << *point.predicted_transfers_gbs;

  std::map<std::string, double> plotted;
  const fabricprobe::Figure figure = figures_of(fabricprobe::series_of({run})).at(0);
  for (const fabricprobe::PlotLine& line : figure.traces) plotted[line.name] = line.measured.back().y;
  fmt::print("{}: switch-sorted {:.1f} GB/s, worst-case {:.1f}\n", figure.title, plotted["switch-sorted"],
             plotted["worst-case"]);
  EXPECT_GE(plotted.at("switch-sorted"), 2 * plotted.at("worst-case"));
}

}  // namespace
}  // namespace simulation
