#pragma once

#include <gmock/gmock.h>

#include "fabricprobe/journal/journal.hpp"
#include "fabricprobe/sweep/sweep.hpp"
#include "simulation/cluster.hpp"
#include "support/scratch_dir.hpp"

namespace simulation {

/// Sweeps of a simulated cluster, with the default options but for what a test puts in `request`.
class SimulatedSweep : public testing::Test {
 protected:
  void know_all_of(const Wiring& wiring) {
    request.network = {dir.write("cabling", wiring.ibnetdiscover()), dir.write("tables", wiring.dump_fts())};
  }

  fabricprobe::Run sweep(Cluster* cluster, coll::Collective collective) {
    request.collective = collective;
    request.out = dir / fmt::format("out{}", ++sweeps);
    fabricprobe::Console console("sweep", /*json=*/true);
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    run_sweep(request, cluster, console);
    testing::internal::GetCapturedStdout();
    remarks = testing::internal::GetCapturedStderr();
    return fabricprobe::read_journals({request.out}).at(0);
  }

  ScratchDir dir;
  fabricprobe::SweepRequest request;
  std::string remarks;
  int sweeps = 0;
};

}  // namespace simulation
