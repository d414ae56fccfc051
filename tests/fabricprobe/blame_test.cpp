#include "fabricprobe/judge/blame.hpp"

#include <gmock/gmock.h>

#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Each word is a path, and each letter a part.
std::vector<PathOutcome> paths_of(std::string_view bad, std::string_view good = "") {
  std::vector<PathOutcome> paths;
  for (const auto& [words, failed] : {std::pair{bad, true}, {good, false}}) {
    for (const std::string_view word : split(words)) {
      paths.push_back({.bad = failed});
      for (const char part : word) paths.back().parts.emplace_back(1, part);
    }
  }
  return paths;
}

std::string proven(std::string_view bad, std::string_view good = "") {
  std::string names;
  for (const Culprit& culprit : blame(paths_of(bad, good)))
    names += culprit.proven ? culprit.parts.at(0) : "";
  return names;
}

TEST(Blame, ItTakesTwoBadPathsOnWhichNothingElseFits) {
  EXPECT_EQ(proven("ab"), "");
  EXPECT_EQ(proven("ab", "bc"), "");
  EXPECT_EQ(proven("ab ac"), "a");
  EXPECT_EQ(proven("ab ac ad be bf", "cd ef"), "ab");
  EXPECT_EQ(proven("ab bc ca"), "");
  EXPECT_EQ(proven("abx acx"), "");
}

TEST(Blame, AGoodPathClearsAPartUnlessItAloneMostlyFails) {
  EXPECT_EQ(proven("ab ac", "ad"), "");
  EXPECT_EQ(proven("ab ac ad", "ae"), "a");
  EXPECT_EQ(proven("ac ad ae bc bd be", "ab cd de ce"), "");
}

TEST(Blame, ASoleCauseExplainsEveryBadPath) {
  EXPECT_THAT(sole_causes(paths_of("abxy cdxy")), ElementsAre("x", "y"));
  EXPECT_THAT(sole_causes(paths_of("abxy cdxy", "y")), ElementsAre("x"));
  EXPECT_THAT(sole_causes(paths_of("ab bc de")), IsEmpty());
  EXPECT_THAT(sole_causes(paths_of("", "ab")), IsEmpty());
}

}  // namespace
}  // namespace fabricprobe
