#include "support/shell.hpp"

namespace {

using Lab = LabTest;

TEST_F(Lab, PacketsTakeTheRouteThatIsPredicted) {
  dir.write("count",
            R"sh(mpirun alltoall-sweep --hosts n000,n005 -b 64K -n 1 --order given --host-rate 1 >/dev/null
    for port in 4 5; do tc -n leaf0 -s qdisc show dev p$port | awk -v port=$port '$1 == "Sent" && $2 > 60000 { print "leaf0:" port }'; done
    fabricprobe route --topology $LAB_TOPOLOGY n000 n005)sh");
  EXPECT_EQ(run("lab --leaves 2 --hosts 3 --uplinks 2 --rate 100 bash count").out,
            "leaf0:4\nleaf0:4,spine0:2,leaf1:3\n");
}

TEST_F(Lab, FlowsThatAreSlowTogetherAndFastAloneAreACollision) {
  const std::string sweep =
      "mpirun alltoall-sweep --pacing lockstep --order given --nodes 4 -b 2M -n 1 --json --hosts "
      "n000,n001,n002,n004";
  const Outcome outcome =
      run("lab --leaves 3 --hosts 2 --rate 20 " + sweep + " --topology fattree:leaves=3,hosts=2");
  ASSERT_EQ(outcome.records("collision").size(), 1) << outcome;
  EXPECT_EQ(outcome.records("collision")[0]["link"], "leaf0:3");
  EXPECT_EQ(outcome.records("collision")[0]["round"], 2);
}

TEST_F(Lab, IsolateWritesTheHealthyHostsAndAHeatMap) {
  const Outcome outcome =
      run("lab --leaves 2 --hosts 3 --rate 20 --slow n004=30 mpirun fabric-isolate --topology "
          "fattree:leaves=2,hosts=3 --matrix --out out --json");
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_EQ(outcome.records("summary").at(0)["exclude"], "n004");
  EXPECT_EQ(run("test -s out/matrix.png && xargs <out/healthy.hosts").out, "n000 n001 n002 n003 n005\n");
}

TEST_F(Lab, ItPassesOnTheStatusAndRefusesWhatItLacks) {
  EXPECT_EQ(run("lab --leaves 1 sh -c 'exit 7'").status, 7);
  expect_refusal("lab --leaves 1 --slow n004=50 true", "no n004");
  expect_refusal("lab --leaves 1 --cut leaf0:9@3 true", "no leaf0:9");
  expect_refusal("lab --hosts none true", "whole number");
}

TEST_F(Lab, NothingOutlivesIt) {
  for (const char* signal : {"INT", "TERM", "KILL"}) {
    // The sleep on a host holds the pipe open for as long as it lives.
    const Outcome outcome =
        run(fmt::format(R"sh(rm -f up pipe; mkfifo pipe; before=$(ip -o link | wc -l; ls /run/netns 2>&1)
      env --default-signal lab --leaves 1 sh -c 'lab-enter n001 setsid sleep 600 & touch up; wait' >pipe & lab=$!
      exec 3<pipe
      until [ -e up ]; do sleep 0.05; done
      kill -{} $lab
      timeout 60 cat <&3 && [ "$before" = "$(ip -o link | wc -l; ls /run/netns 2>&1)" ])sh",
                        signal));
    EXPECT_EQ(outcome.status, 0) << signal << outcome;
  }
}

}  // namespace
