// What `cmake --install` leaves, used from somewhere else.
#include "support/shell.hpp"

namespace {

using testing::HasSubstr;

using Installed = ShellTest;

TEST_F(Installed, ItSweepsPlotsAndLinksFromAPrefixThatWasMoved) {
  const Outcome outcome = run(R"sh(set -e
    cmake --install "$BUILD" --prefix "$PWD/first" >/dev/null; mv first "my prefix"; prefix="$PWD/my prefix"
    PATH=$prefix/bin:$PATH
    ldd "$prefix/bin/alltoall-sweep" | grep libfabricprobe >libraries
    mpirun-hosts 2 1 alltoall-sweep --topology fattree: -b 1K -e 4K -f 2 -n 1 --out results >/dev/null
    fabricprobe route --topology "$prefix/share/fabricprobe/data/qdr180/ibnetdiscover.txt" \
      --routes "$prefix/share/fabricprobe/data/qdr180/dump_fts.txt" c001 c002
    fabricprobe order --config "$prefix/share/fabricprobe/examples/fabricprobe.conf" --nodes 4
    cmake -S "$prefix/share/fabricprobe/examples" -B user -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build user >/dev/null
    user/example-advisor fattree:rate=10 8
    mpirun-local 4 user/example-team)sh");
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(occurrences(read_file(dir / "libraries"), "my prefix"), 3);
  EXPECT_THAT(read_file(dir / "results/alltoall-sizes.svg"), HasSubstr("</svg>"));
  EXPECT_THAT(outcome.out, HasSubstr("best: 10 GB/s per node"));
  EXPECT_THAT(outcome.out, HasSubstr("mean rank 1.5, last of the first column 30"));
  for (const std::string program :
       {"fabricprobe", "alltoall-sweep", "allreduce-sweep", "collective-sweep", "fabric-isolate"}) {
    EXPECT_THAT(read_file(dir / ("my prefix/share/man/man1/" + program + ".1")),
                AllOf(HasSubstr(".TH " + program + " 1"), HasSubstr("\\-\\-topology T")));
    EXPECT_THAT(read_file(dir / ("my prefix/share/bash-completion/completions/" + program)),
                HasSubstr("complete -F _" + program));
    EXPECT_THAT(read_file(dir / ("my prefix/share/zsh/site-functions/_" + program)),
                HasSubstr("#compdef " + program));
  }
}

using SiteLaunch = ShellTest;

TEST_F(SiteLaunch, OneRankNamesTheFileAndTheJournalHasItsValues) {
  dir.write("site",
            "topology = fattree:leaves=1,hosts=3\ntimeout = 100\n[alltoall-sweep]\niters = 1\nminbytes = 1K\n"
            "[allreduce-sweep]\nminbytes = 2K\n[audit]\ncounters = errors\n");
  const Outcome outcome = run("mpirun-hosts 3 1 alltoall-sweep --config site --out results");
  EXPECT_EQ(occurrences(outcome.err, "defaults from site: iters, minbytes, timeout, topology\n"), 1)
      << outcome;
  EXPECT_THAT(read_file(dir / "results/journal.jsonl"),
              HasSubstr("--iters 1 --minbytes 1K --topology fattree:leaves=1,hosts=3 --timeout 100"));

  dir.write("site", "[fabric-isolat]\n");
  expect_refusal("mpirun-hosts 3 1 fabric-isolate --config site", "site:1: [fabric-isolat] is not a command");
}

}  // namespace
