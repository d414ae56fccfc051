#include "coll/verify/verify.hpp"

#include <gtest/gtest.h>

#include <set>

#include "coll/names.hpp"
#include "coll/places.hpp"
#include "coll/stored_schedule.hpp"

namespace coll {
namespace {

StoredSchedule::Rounds written_out(const Schedule& schedule) {
  StoredSchedule::Rounds rounds;
  for (Rank rank(0); rank < schedule.shape().ranks; ++rank) {
    for (int index = 0; index < schedule.shape().rounds; ++index)
      schedule.get(rank, index, rounds[{rank, index}]);
  }
  return rounds;
}

std::string first_defect(const char* algorithm, const std::function<void(StoredSchedule::Rounds&)>& spoil) {
  const auto good = make_schedule(Collective::allreduce, algorithm, 4);
  auto rounds = written_out(*good);
  spoil(rounds);
  const Defect defect = verify(StoredSchedule(good->shape(), rounds)).at(0);
  return fmt::format("{}: rank {}, {}, {}", name(defect.kind), defect.rank, defect.step, defect.chunk);
}

TEST(Verify, EachDefectComesWithItsRankStepAndChunk) {
  EXPECT_EQ(first_defect("ring", [](auto& r) { r[{2, 1}].then_reduce(output(0), output(0), input(0)); }),
            "doubled-contribution: rank 2, round 2, output[0]");
  EXPECT_EQ(first_defect("ring", [](auto& r) { r[{1, 0}].receives[0].operand.reset(); }),
            "missing-contribution: rank 0, round 4, output[0]");
  EXPECT_EQ(first_defect("ring", [](auto& r) { r[{1, 5}].sends.clear(); }),
            "unmatched: rank 2, round 6, output[0]");
  EXPECT_EQ(first_defect("ring", [](auto& r) { r[{3, 4}].copy(output(3), input(3)); }),
            "hazard: rank 3, round 5, output[3]");
  EXPECT_EQ(first_defect("ring", [](auto& r) { r[{0, 0}].sends[0].source = input(4); }),
            "malformed: rank 0, round 1, input[4]");
  EXPECT_EQ(first_defect("ring",
                         [](auto& r) {
                           r[{1, 1}].receives.insert(r[{1, 1}].receives.begin(), r[{1, 0}].receives[0]);
                           r[{1, 0}].receives.clear();
                         }),
            "deadlock: rank 0, round 1, input[0]");
}

TEST(Verify, AHazardThatOnlyAnInPlaceCallHasIsFound) {
  EXPECT_EQ(first_defect("knomial:2",
                         [](auto& r) {
                           r[{0, 0}].receives[0] = {Rank(1), output(0), input(0)};
                           r[{0, 0}].afterwards.clear();
                         }),
            "hazard: rank 0, round 1, output[0]");
}

/// Makes one change that no correct schedule survives. False if the round has nothing to change in that way.
bool mutate(Round& round, const Shape& shape, Random& random) {
  const auto pick = [&](auto& items) { return items.begin() + random.below(items.size()); };
  const auto other = [&](int value, int size) {
    return (value + 1 + static_cast<int>(random.below(size - 1))) % size;
  };
  const std::size_t kind = random.below(8);
  if (kind < 4 ? round.sends.empty() : kind < 7 ? round.receives.empty() : round.afterwards.empty())
    return false;
  if (kind == 0) round.sends.erase(pick(round.sends));
  if (kind == 1) round.sends.push_back(*pick(round.sends));
  if (kind == 2) {
    Send& send = *pick(round.sends);
    send.to = Rank(other(send.to, shape.ranks));
  }
  if (kind == 3) ++pick(round.sends)->source.first;
  if (kind == 4) round.receives.erase(pick(round.receives));
  if (kind == 5) ++pick(round.receives)->target.first;
  if (kind == 6) {
    Receive& receive = *pick(round.receives);
    receive.operand = receive.operand ? std::nullopt
                                      : std::optional(input(receive.target.sized_as(), receive.target.count));
  }
  if (kind == 7) round.afterwards.erase(pick(round.afterwards));
  return true;
}

TEST(Verify, SeededMutationsOfGoodSchedulesAreAllRejected) {
  Random random(2024);
  std::set<DefectKind> kinds;
  for (int mutants = 0; mutants < 3000;) {
    const auto collective = static_cast<Collective>(random.below(2));
    const std::vector<std::string> variants = variants_of(collective);
    const std::string& algorithm = variants[random.below(variants.size())];
    const auto good = make_schedule(collective, algorithm,
                                    scattered(2 + static_cast<int>(random.below(11)), random.next()));
    auto rounds = written_out(*good);
    if (!mutate(std::next(rounds.begin(), static_cast<long>(random.below(rounds.size())))->second,
                good->shape(), random))
      continue;
    const std::vector<Defect> defects = verify(StoredSchedule(good->shape(), rounds));
    ASSERT_FALSE(defects.empty()) << algorithm << ", mutant " << mutants;
    kinds.insert(defects[0].kind);
    ++mutants;
  }
  EXPECT_GE(kinds.size(), 6);
}

}  // namespace
}  // namespace coll
