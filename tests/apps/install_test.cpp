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
  }
}

}  // namespace
