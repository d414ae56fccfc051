#include <gmock/gmock.h>

#include "coll/random.hpp"
#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "support/files.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Hostlist, ExpandsAsSlurmDoes) {
  EXPECT_THAT(expand_hostlist("n[08-10],a b"), ElementsAre("n08", "n09", "n10", "a", "b"));
  EXPECT_THAT(expand_hostlist("n[8-010]"), ElementsAre("n8", "n9", "n10"));
  EXPECT_THAT(expand_hostlist("r[1,4]-u[2-3]-ib"),
              ElementsAre("r1-u2-ib", "r1-u3-ib", "r4-u2-ib", "r4-u3-ib"));
}

TEST(Hostlist, NamesWhatIsWrong) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{{"n[3-1]", "backwards"},
                                                                      {"n[1-3", "brackets"},
                                                                      {"n[a]", "not a number"},
                                                                      {"n[]", "empty"},
                                                                      {"n[0-99999999999]", "limit"},
                                                                      {"n[1-999]x[1-999]", "limit"}}) {
    EXPECT_THAT(message_of([list = text] { expand_hostlist(list); }), HasSubstr(cause));
  }
}

TEST(Hostlist, FoldingKeepsEveryNameAndTheOrder) {
  EXPECT_EQ(fold_hostlist({"c009", "c010", "c002", "login"}), "c[009-010,002],login");
  coll::Random random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<std::string> names;
    for (int i = 0; i < 12; ++i) {
      names.push_back(fmt::format("{}{:0{}}", random.below(4) == 0 ? "c712f6n" : "a", 7 + random.below(5),
                                  1 + random.below(3)));
    }
    EXPECT_EQ(expand_hostlist(fold_hostlist(names)), names);
  }
}

TEST(Hostfile, ReadsEveryLaunchersFormat) {
  for (const char* text :
       {"b slots=4 max_slots=8\n# note\nme@a slots = 4 // why\n", "b:4\r\na:4", "b*2,a\nB.cluster\n",
        "rank 1=a slot=0\nrank 0=b slot=0:1\n", "/* old\nz */ b\n\n\ta\n"}) {
    EXPECT_THAT(read_hostfile({"hosts", text}), ElementsAre("b", "a")) << text;
  }
}

TEST(Hostfile, NamesTheBadLine) {
  EXPECT_THAT(message_of([] { read_hostfile({"hosts", "a\nb slots=many\n"}); }),
              HasSubstr("hosts:2: slots=many"));
  EXPECT_THAT(message_of([] { read_hostfile({"hosts", "# nobody\n"}); }), HasSubstr("names no hosts"));
}

TEST(Hostfile, ReadsBackWhatItWrites) {
  const std::vector<std::string> hosts{"n10", "n02", "n03"};
  for (const HostfileFormat format : coll::all_values<HostfileFormat>()) {
    EXPECT_EQ(read_hostfile({"hosts", write_hostfile(hosts, 2, format)}), hosts) << coll::name(format);
  }
  EXPECT_EQ(write_hostfile({"b", "a"}, 2, HostfileFormat::rankfile),
            "rank 0=b slot=0\nrank 1=b slot=1\nrank 2=a slot=0\nrank 3=a slot=1\n");
}

TEST(Hostfile, TheSampleRankfileReachesOpenMpi5WithoutItsName) {
  const std::string advice = launch_advice(expand_hostlist("c[001-008]"), 2, HostfileFormat::rankfile);
  EXPECT_THAT(advice, HasSubstr("rankfile:file=/dev/fd/3 3<FILE"));
  EXPECT_THAT(read_source(data("../../hostfiles/best-8x2.rankfile")).text, HasSubstr(advice));
}

TEST(Quantities, SizesAreBinary) {
  EXPECT_EQ(parse_size("8"), 8);
  EXPECT_EQ(parse_size("1.5k"), 1536);
  EXPECT_EQ(parse_size("2 GiB"), 2UL << 30U);
  for (const char* text : {"", "-1", "1,5M", "8Q"}) EXPECT_THROW(parse_size(text), InputError) << text;
}

TEST(Quantities, CountsTakeStepsAndFactors) {
  EXPECT_THAT(parse_counts("18, 2-8:3,2-16x4", 20), ElementsAre(2, 5, 8, 18));
  for (const char* text : {"0", "4-2", "2-8:0", "21", "two"})
    EXPECT_THROW(parse_counts(text, 20), InputError) << text;
}

TEST(Quantities, FiguresHaveThreeDigits) {
  EXPECT_EQ(format_figure(0.0012412), "0.00124");
  EXPECT_EQ(format_figure(0.99971), "1.00");
  EXPECT_EQ(format_figure(12345.6), "12346");
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TEST(SlurmNode, IsNotTakenFromTheVariablesOfAnotherHost) {
  if (!environment("SLURMD_NODENAME").empty()) GTEST_SKIP() << "this is a Slurm job";
  EXPECT_EQ(this_slurm_node(), "");
  setenv("SLURMD_NODENAME", "gpu-dy-1", 1);
  EXPECT_EQ(this_slurm_node(), "gpu-dy-1");
  setenv("SLURM_TASK_PID", "4194000", 1);
  EXPECT_EQ(this_slurm_node(), "");
  unsetenv("SLURMD_NODENAME");
  unsetenv("SLURM_TASK_PID");
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(SlurmNode, NamesTheAdaptersThatBearItsHostName) {
  const Network network = load_network(
      {.topology = data("cases/fabrics/fqdn.ibnd"), .slurm_nodes = {{"elm03", "gpu-dy-1"}}}, ignore);
  EXPECT_TRUE(network.fabric().find_host("gpu-dy-1"));
  EXPECT_FALSE(network.fabric().find_host("elm03"));
}

}  // namespace
}  // namespace fabricprobe
