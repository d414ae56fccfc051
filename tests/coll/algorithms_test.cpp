#include "coll/algorithms/algorithms.hpp"
#include "checked_run.hpp"

#include <gmock/gmock.h>

#include <regex>
#include <set>
#include <thread>

#include "coll/algorithms/double_tree.hpp"
#include "coll/executor/plan.hpp"
#include "coll/memory/pattern.hpp"
#include "coll/names.hpp"
#include "coll/places.hpp"
#include "coll/shared/node_local.hpp"
#include "coll/stored_schedule.hpp"
#include "coll/threads.hpp"
#include "coll/verify/verify.hpp"
#include "support/corpus.hpp"
#include "support/scratch_dir.hpp"

namespace coll {
namespace {

void expect_all_verify(const Locality& locality) {
  for (const Collective collective : all_values<Collective>()) {
    for (const std::string& algorithm : variants_of(collective)) {
      for (const Defect& defect : verify(*make_schedule(collective, algorithm, locality))) {
        FAIL() << algorithm << " " << name(collective) << " at " << locality.ranks << ": rank " << defect.rank
               << ", " << defect.step << ", " << defect.chunk << ": " << defect.explanation;
      }
    }
  }
}

TEST(Algorithms, AllVerifyAtOneTo64Ranks) {
  for (int ranks = 1; ranks <= 64; ++ranks) {
    expect_all_verify({.ranks = ranks});
    expect_all_verify(scattered(ranks, ranks));
  }
}

TEST(Algorithms, AllVerifyAtAwkwardLargerCounts) {
  for (const int ranks : {97, 129, 210}) expect_all_verify(scattered(ranks, 1));
}

TEST(Algorithms, AllGiveTheRightDataFromTheirPackedParts) {
  const Locality locality = scattered(7, 4);
  run_on_threads(7, [&](Transport& transport) {
    const Group group(transport);
    for (const Collective collective : all_values<Collective>()) {
      for (const std::string& algorithm : variants_of(collective)) {
        const auto part = unpack_part(
            pack_part(*make_schedule(collective, algorithm, locality), group.self()), group.self());
        for (const std::size_t count : {3, 1001}) {
          const Pattern pattern{{collective, count}, 7, group.self(), count};
          const Buffers buffers(pattern, count == 3 ? Buffers::Lie::apart : Buffers::Lie::in_place);
          Plan(*part, pattern.operation, group, buffers.input, buffers.output).run();
          EXPECT_EQ(pattern.count_wrong(host_memory(), buffers.output), 0) << algorithm;
        }
      }
    }
  });
}

TEST(Algorithms, KnomialExtrasAreTheOddRanksAsInUcc) {
  const auto schedule = knomial_allreduce(11, 3);  // 11 mod 9 leaves two extras.
  Round round;
  std::vector<int> senders;
  for (Rank rank(0); rank < 11; ++rank) {
    schedule->get(rank, 0, round);
    if (!round.sends.empty() && round.sends[0].to == rank - 1) senders.push_back(rank);
  }
  EXPECT_THAT(senders, testing::ElementsAre(1, 3));
  EXPECT_EQ(schedule->shape().rounds, 4);
}

TEST(Algorithms, ARailRingUsesEveryRailAndStaysOnIt) {
  Locality locality{.ranks = 16};
  for (int rank = 0; rank < 16; ++rank) locality.node.push_back(rank / 4);
  const auto schedule = make_schedule(Collective::allgather, "rail-ring", locality);
  Round round;
  for (Rank rank(0); rank < 16; ++rank) {
    schedule->get(rank, 0, round);
    std::erase_if(round.sends, [&](const Send& send) { return send.to / 4 == rank / 4; });
    ASSERT_EQ(round.sends.size(), 1);
    EXPECT_EQ(round.sends[0].to, (rank + 4) % 16);
  }
}

TEST(Algorithms, RecursiveDoublingPairsByXorAtAPowerOfTwo) {
  const auto schedule = recursive_allgather(8);
  Round round;
  for (const unsigned index : {0, 1, 2}) {
    schedule->get(Rank(5), static_cast<int>(index), round);
    EXPECT_EQ(round.sends.at(0).to, 5U ^ (1U << index));
  }
}

TEST(Algorithms, NoRoutedRoundUsesALinkTwice) {
  const Locality locality = scattered(40, 9);
  const auto schedule = routed_alltoall(locality);
  Round round;
  for (int index = 0; index < schedule->shape().rounds; ++index) {
    std::vector<Claim> claims;
    for (Rank rank(0); rank < 40; ++rank) {
      schedule->get(rank, index, round);
      for (const Send& send : round.sends) locality.route(rank, send.to, claims);
    }
    std::set<int> used;
    for (const Claim& claim : claims) EXPECT_TRUE(used.insert(claim.resource).second);
  }
}

TEST(Algorithms, ABadNameOrParameterIsRefused) {
  for (const char* algorithm : {"shift", "knomial:1", "knomial:", "ring:x", "hierarchical:2"}) {
    EXPECT_THROW(make_schedule(Collective::allreduce, algorithm, 4), InvalidArgument) << algorithm;
  }
}

TEST(DoubleTree, NoNodeForwardsInBothTrees) {
  for (int nodes = 2; nodes <= 64; nodes += 2) {
    std::array<std::set<int>, 2> parents;
    for (int node = 0; node < nodes; ++node) {
      for (const int tree : {0, 1}) parents.at(tree).insert(tree_parent(tree, node, nodes));
    }
    for (const int parent : parents[0]) EXPECT_TRUE(parent < 0 || !parents[1].contains(parent)) << nodes;
  }
}

TEST(DoubleTree, TheOlderRuleGivesTheEdgesOfARealNcclLog) {
  SKIP_WITHOUT_CORPUS();
  const std::string log = read_file(corpus("reference/nccl-tests-efa-64.log"));
  const std::regex upward(R"(\[(\d)\] [-0-9/]+->(\d+)->(\d+)\|)");
  std::map<int, std::set<std::pair<int, int>>> edges;
  for (auto match = std::sregex_iterator(log.begin(), log.end(), upward); match != std::sregex_iterator();
       ++match) {
    const std::pair edge(std::stoi((*match)[2]) / 8, std::stoi((*match)[3]) / 8);
    if (edge.first != edge.second) edges[std::stoi((*match)[1])].insert(edge);
  }
  ASSERT_EQ(edges.size(), 8);
  for (const auto& [channel, logged] : edges) {
    std::set<std::pair<int, int>> ours;
    for (int node = 0; node < 8; ++node) {
      if (const int parent = tree_parent(channel / 4, node, 8, TreeRule::older); parent >= 0)
        ours.emplace(node, parent);
    }
    EXPECT_EQ(ours, logged) << "channel " << channel;
  }
}

void run_node_local(NodeLocal& node, int ranks, Rank rank) {
  for (const std::size_t count :
       {0UL, 1UL, 14UL, 15UL, 65UL, 999UL, 70'001UL, ranks < 3 ? 4'200'001UL : 300'001UL}) {
    for (const Operation& operation : {Operation{Collective::alltoall, count},
                                       {Collective::allreduce, count},
                                       {Collective::allgather, count},
                                       {Collective::reduce_scatter, count},
                                       {Collective::sendrecv, count},
                                       {Collective::allreduce, count, Datatype::bfloat16, ReduceOp::avg}}) {
      const Pattern pattern{operation, ranks, rank, count};
      using enum Buffers::Lie;
      for (const Buffers::Lie lie : {apart, in_place, both_at_the_start}) {
        const Buffers buffers(pattern, lie);
        node.run(operation, buffers.input.data(), buffers.output.data());
        EXPECT_EQ(pattern.count_wrong(host_memory(), buffers.output), 0)
            << name(operation.collective) << ", " << ranks << " ranks, " << count;
      }
    }
  }
}

TEST(NodeLocal, GivesTheRightDataAtEverySizeClass) {
  for (const int ranks : {1, 2, 3, 5}) {
    std::vector<std::byte> memory(ranks * Mailboxes::region_bytes(ranks));
    std::vector<std::byte*> regions;
    for (int rank = 0; rank < ranks; ++rank)
      regions.push_back(&memory[rank * Mailboxes::region_bytes(ranks)]);
    run_on_threads(ranks, [&](Transport& transport) {
      NodeLocal node({regions, Rank(+transport.self()), {.sleep = true}});
      run_node_local(node, ranks, Rank(+transport.self()));
    });
  }
}

TEST(NodeLocal, AnAbsentPeerIsATimeout) {
  std::vector<std::byte> memory(2 * Mailboxes::region_bytes(2));
  NodeLocal node({{memory.data(), &memory[memory.size() / 2]}, Rank(0), {.timeout = Seconds(0.01)}});
  std::array<std::byte, 4> value{};
  EXPECT_THROW(node.run({Collective::allreduce, 1}, value.data(), value.data()), Timeout);
}

}  // namespace
}  // namespace coll
