#include "fabricprobe/analysis/hang.hpp"

#include <gmock/gmock.h>

#include "fabricprobe/base/hostlist.hpp"
#include "support/files.hpp"

namespace fabricprobe {
namespace {

using coll::WorldRank;
using testing::ElementsAre;
using testing::IsEmpty;

/// Sixteen hosts, each waiting for the next. `silent` gives, for each caller, those that did not answer it.
HangState hang_of(const std::vector<std::pair<int, std::vector<int>>>& silent) {
  HangState state{.activity = "a test", .hosts = expand_hostlist("n[000-015]")};
  for (int rank = 0; rank < 16; ++rank) state.waits_for.emplace_back((rank + 1) % 16);
  for (const auto& [caller, ranks] : silent) {
    RollCall& call = state.calls.emplace_back(RollCall{WorldRank(caller), std::vector<bool>(16, true)});
    for (const int rank : ranks) call.answered[rank] = false;
  }
  return state;
}

TEST(Hang, OnlyAHostThatNobodyHearsIsAccused) {
  EXPECT_THAT(diagnose_hang(hang_of({{5, {0, 7}}, {10, {0}}}), nullptr).hosts, ElementsAre("n000"));
}

TEST(Hang, AReporterThatHearsNobodyAccusesItself) {
  EXPECT_THAT(
      diagnose_hang(hang_of({{0, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}}}), nullptr).hosts,
      ElementsAre("n000"));
}

// leaf1:7 carries what leaf1 sends to third hosts, and brings back what is sent to n006.
TEST(Hang, ACutUplinkIsNamedAndNoHost) {
  const Network network = network_of("fattree:");
  const Finding finding =
      diagnose_hang(hang_of({{0, {6}}, {5, {2, 10, 14}}, {10, {4, 5, 6, 7}}, {15, {6}}}), &network);
  EXPECT_THAT(finding.hosts, IsEmpty());
  EXPECT_THAT(finding.links, ElementsAre("leaf1:7", "spine2:2"));
}

TEST(Hang, WaitsAreFollowedToTheirEnd) {
  HangState state = hang_of({{0, {}}});
  state.waits_for[9] = {};
  EXPECT_THAT(diagnose_hang(state, nullptr).hosts, ElementsAre("n009"));
}

TEST(Hang, TheHostThatAllBrokenConnectionsShareIsAccused) {
  HangState state = hang_of({{0, {}}});
  state.breaks = {{WorldRank(1), WorldRank(6), "retries exceeded"}, {WorldRank(6), WorldRank(9), "the same"}};
  const Finding finding = diagnose_hang(state, nullptr);
  EXPECT_THAT(finding.hosts, ElementsAre("n006"));
  EXPECT_THAT(finding.evidence,
              testing::ContainsRegex("n001.* lost its connection to .*n006.*: retries exceeded"));

  state.breaks.push_back({WorldRank(2), WorldRank(3), "the same"});
  EXPECT_THAT(diagnose_hang(state, nullptr).hosts, IsEmpty());
}

}  // namespace
}  // namespace fabricprobe
