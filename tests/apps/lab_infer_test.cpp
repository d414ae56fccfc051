// Fabrics that nobody has described, and those that hash, with real packets.
#include <set>

#include "fabricprobe/base/hostlist.hpp"
#include "support/findings.hpp"
#include "support/shell.hpp"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class LabInfer : public LabTest {
 protected:
  /// On those hosts, in a shuffled order.
  void launch(const std::string& lab, const std::string& hosts, const std::string& command) {
    const std::vector<std::string> names = fabricprobe::expand_hostlist(hosts);
    dir.write("sorted", fmt::format("{}\n", fmt::join(names, "\n")));
    outcome = run(fmt::format(
        "shuf sorted >hosts && lab {} timeout 200 mpirun -np {} --hostfile hosts --map-by seq {} --json", lab,
        names.size(), command));
  }

  void TearDown() override {
    if (HasFailure()) std::cout << outcome;
  }

  Outcome outcome;
};

TEST_F(LabInfer, UnevenLeavesAreFoundDespiteASlowHostAndAStaleFileIsCaught) {
  dir.write(
      "stale.conf",
      "SwitchName=a Nodes=n[000-002,008]\nSwitchName=b Nodes=n[004-006]\nSwitchName=c Nodes=n[003,009-011]\n"
      "SwitchName=top Switches=a,b,c\n");
  launch("--leaves 3 --uplinks 2 --slow n005=50", "n[000-006,008-011]",
         "alltoall-sweep --topology stale.conf --check-topology --skip-links --nodes 2 -b 8 --order given "
         "--out found");
  EXPECT_EQ(outcome.status, 1);
  const Json finding = outcome.records("finding").at(0);
  EXPECT_EQ(finding["cause"], "misplaced-host");
  EXPECT_THAT(finding["hosts"], UnorderedElementsAre("n003", "n008"));

  const Json fabric = run("fabricprobe topo --topology found/topology.conf --json").records("fabric").at(0);
  std::vector<std::set<std::string>> leaves;
  for (const Json& leaf : fabric["leaves"]) leaves.push_back(leaf["hosts"]);
  EXPECT_THAT(leaves, UnorderedElementsAre(ElementsAre("n000", "n001", "n002", "n003"),
                                           ElementsAre("n004", "n005", "n006"),
                                           ElementsAre("n008", "n009", "n010", "n011")));
}

TEST_F(LabInfer, AHealthyHashingTreeIsAsPredictedAndAccusedOfNothing) {
  launch("--hash", "n[000-015]",
         "alltoall-sweep --topology fattree:leaves=4,hosts=4 --routing ecmp --nodes 16 -b 1M -n 1 --order "
         "switch-sorted");
  EXPECT_THAT(accused(outcome.records("finding")), IsEmpty());
  const Json point = outcome.records("point").at(0);
  EXPECT_EQ(point["verdict"], "collision");
  EXPECT_LT(point["predicted_low_gbs"], point["predicted_high_gbs"]);
  EXPECT_NEAR(point["node_gbs"].get<double>() / point["predicted_gbs"].get<double>(), 1, 0.25);
  EXPECT_THAT(outcome.err, HasSubstr("NCCL_IB_QPS_PER_CONNECTION"));
}

}  // namespace
