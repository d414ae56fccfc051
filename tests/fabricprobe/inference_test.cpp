// Groups and slow hosts, from saved tables of pairs.
#include "fabricprobe/inference/inference.hpp"

#include <gmock/gmock.h>

#include <ranges>
#include <sstream>

#include "coll/random.hpp"
#include "fabricprobe/inference/contention.hpp"
#include "support/files.hpp"
#include "support/scratch_dir.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;

PairTable pairs_in(const std::string& text) {
  return read_pair_table({"table", text}, PairValues::latency);
}

std::vector<std::string> slow_hosts_in(const PairTable& table) {
  std::vector<std::string> hosts;
  for (const Finding& finding : find_slow_hosts(table, infer_from(table)))
    hosts.push_back(finding.hosts.at(0));
  return hosts;
}

TEST(PairTable, EveryLayoutGivesTheSameFigures) {
  const PairTable plain = pairs_in("0 1.5 2\n3 0 4\n5 6 0\n");
  EXPECT_THAT(plain.hosts, ElementsAre("0", "1", "2"));
  EXPECT_EQ(plain.speed(1, 2), 0.25);
  for (const char* text :
       {"a b c\n- 1.5 2\n3 - 4\n5 6 -\n", "Latency in us\n,a,b,c\na,,1.5,2\nb,3,,4\nc,5,6,\n",
        "host;c;a;b\na;2;0;1,5\nb;4;3;0\nc;0;5;6\n", "a: nan 1.5 2\nb: 3 nan 4\nc: 5 6 nan\n",
        "from to us\na b 1.5\na c 2\nb a 3\nb c 4\nc a 5\nc b 6\n"}) {
    const PairTable table = pairs_in(text);
    EXPECT_THAT(table.hosts, ElementsAre("a", "b", "c")) << text;
    EXPECT_EQ(table.cells, plain.cells) << text;
  }
}

TEST(PairTable, ADamagedOneIsRefusedWithItsCause) {
  for (const auto& [text, cause] : {std::pair("0 1 2 3\n1 0 2 3\n1 2\n", "not square"),
                                    {"0 1 2 3\n1 0 oops 3\n1 2 0 3\n1 2 3 0\n", "line 2"},
                                    {"a 0 3 2\na 1 0 2\nb 1 2 0\n", "two rows for a"},
                                    {"0 #N/A 2 3\n1 0 2 3\n1 2 0 3\n1 2 3 0\n", "line 1 has '#N/A'"},
                                    {"hello\n", "no table of pairs"}})
    EXPECT_THAT(message_of([&] { pairs_in(text); }), HasSubstr(cause));
}

TEST(Inference, ASlowHostIsPlacedAndNamedAndItsFileReadsBack) {
  const PairTable table = pairs_in(read_file(FABRICPROBE_SOURCE_DIR "/tests/fuzz/seeds/pairs/latency.tsv"));
  const Inference found = infer_from(table);
  EXPECT_EQ(found.grouping.groups, (Groups{{0, 3, 6}, {1, 4, 7}, {2, 5, 8}}));
  EXPECT_NEAR(found.grouping.contrast, 1.5, 0.05);
  EXPECT_THAT(slow_hosts_in(table), ElementsAre("fir"));
  EXPECT_FALSE(find_misplaced(found, load_network({}, found.topology_conf(), ignore).fabric()));
}

TEST(Inference, NoiseAndSlowHostsAloneAreNoStructure) {
  coll::Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const int hosts = 4 + (trial % 30);
    PairTable table{.hosts = std::vector<std::string>(hosts)};
    for (int from = 0; from < hosts; ++from) {
      auto& row = table.cells.emplace_back();
      for (int to = 0; to < hosts; ++to)
        row.emplace_back((std::min(from, to) < trial % 4 ? 0.5 : 1) *
                         static_cast<double>(800 + random.below(400)));
    }
    EXPECT_FALSE(infer_from(table).grouping.has_structure()) << trial;
  }
}

/// Each line is a round, and has four figures for each stream: its two hosts, its bytes and its microseconds.
std::vector<StreamRound> rounds_in(const std::string& name) {
  std::vector<StreamRound> rounds;
  const std::string text = read_file(data("contention/" + name));
  for (const std::string_view line : split(text, "\n")) {
    StreamRound& round = rounds.emplace_back();
    std::istringstream figures{std::string(line)};
    for (TimedStream own; figures >> own.from >> own.to >> own.bytes >> own.seconds;)
      round.push_back({own.from, own.to, own.bytes, own.seconds / 1e6});
  }
  return rounds;
}

void expect_uneven_leaves(const std::vector<StreamRound>& rounds) {
  const Grouping found = find_groups(11, rounds);
  EXPECT_EQ(found.groups, (Groups{{0, 1, 2, 3}, {4, 5, 6}, {7, 8, 9, 10}}));
  EXPECT_TRUE(found.is_plain()) << found.evidence;
}

TEST(Contention, StreamsThatABurstTakesWholeStillShowTheLeaves) {
  expect_uneven_leaves(rounds_in("short-streams.txt"));
}

TEST(Contention, ASlowHostIsPlacedThoughClocksStartLateOrStopLate) {
  const std::vector<StreamRound> recorded = rounds_in("slow-host.txt");
  expect_uneven_leaves(recorded);
  for (int seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    coll::Random random(seed);
    std::vector<StreamRound> rounds = recorded;
    for (TimedStream& own : std::views::join(rounds)) {
      if (random.below(8) == 0) own.seconds *= static_cast<double>(10 + random.below(130)) / 100;
    }
    expect_uneven_leaves(rounds);
  }
}

PairTable measured(const std::string& name, PairValues values) {
  return read_pair_table(read_source(corpus("measured/pairs/" + name)), values);
}

TEST(Inference, CorpusAwsLatenciesGiveTheirTwoSpines) {
  SKIP_WITHOUT_CORPUS();
  const std::string truth = read_file(corpus("measured/pairs/aws-efa-truth.txt"));
  const std::vector<std::string_view> spine = split(truth, "\n");
  for (const int hosts : {8, 16, 32}) {
    Groups expected(2);
    for (int host = 0; host < hosts; ++host) expected[spine[host] == spine[0] ? 0 : 1].push_back(host);
    const PairTable table = measured(fmt::format("aws-efa-{}.txt", hosts), PairValues::latency);
    EXPECT_EQ(infer_from(table).grouping.groups, expected);
    EXPECT_THAT(slow_hosts_in(table), IsEmpty());
  }
}

TEST(Inference, CorpusBandwidthsGiveTheirGroupsAndSlowHosts) {
  SKIP_WITHOUT_CORPUS();
  const PairTable two = measured("hp2p-28.tsv", PairValues::bandwidth);
  EXPECT_EQ(infer_from(two).grouping.groups.size(), 2);
  EXPECT_THAT(slow_hosts_in(two), IsEmpty());
  const PairTable five = measured("hp2p-64.tsv", PairValues::bandwidth);
  EXPECT_EQ(infer_from(five).grouping.groups.size(), 5);
  const std::vector<std::string> slow = slow_hosts_in(five);
  EXPECT_THAT(slow, IsSupersetOf({"12", "40"}));
  EXPECT_THAT(slow, testing::IsSubsetOf({"12", "27", "40", "57"}));
}

TEST(Inference, CorpusSingleLeavesGiveNoGroupAndNoAccusation) {
  SKIP_WITHOUT_CORPUS();
  std::map<std::string, std::string> tables;
  for (auto& row : read_tsv(corpus("measured/pairs/comet-leaves.tsv"))) {
    for (const char* size : {"us_8B", "us_64KiB", "us_4MiB"}) {
      if (!row[size].empty())
        tables[row["leaf"] + size] += fmt::format("{} {} {}\n", row["a"], row["b"], row[size]);
    }
  }
  EXPECT_EQ(tables.size(), 150);
  for (const auto& [leaf, text] : tables) {
    EXPECT_FALSE(infer_from(pairs_in(text)).grouping.has_structure()) << leaf;
    EXPECT_THAT(slow_hosts_in(pairs_in(text)), IsEmpty()) << leaf;
  }
}

}  // namespace
}  // namespace fabricprobe
