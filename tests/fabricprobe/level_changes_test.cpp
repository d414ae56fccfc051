#include "fabricprobe/history/level_changes.hpp"

#include <gmock/gmock.h>

#include <functional>

#include "coll/random.hpp"

namespace fabricprobe {
namespace {

constexpr double deviation = 0.01;

/// With noise that is nearly normal.
std::vector<double> noisy(int count, std::uint64_t seed, const std::function<double(int)>& level) {
  coll::Random random(seed);
  std::vector<double> values;
  for (int i = 0; i < count; ++i) {
    double sum = -6;
    for (int draw = 0; draw < 12; ++draw) sum += static_cast<double>(random.next() % 10'000) / 10'000;
    values.push_back(level(i) + (deviation * sum));
  }
  return values;
}

std::vector<Ramp> changes_in(const std::vector<double>& values) {
  return LevelSeries(values, noise_of(values)).changes(0.05);
}

TEST(LevelChanges, AreNotFoundInNoiseOrInAPairOfSpikes) {
  for (std::uint64_t seed = 0; seed < 200; ++seed)
    EXPECT_TRUE(changes_in(noisy(365, seed, [](int i) { return i / 2 == 50 ? -0.7 : 0; })).empty()) << seed;
}

TEST(LevelChanges, OfABadWeekInAYearAreTwoSteps) {
  const auto found = changes_in(noisy(365, 1, [](int i) { return i >= 200 && i < 207 ? -0.1 : 0; }));
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(std::pair(found[0].leaves, found[0].arrives), std::pair(199UL, 200UL));
  EXPECT_EQ(std::pair(found[1].leaves, found[1].arrives), std::pair(206UL, 207UL));
}

TEST(LevelChanges, TellADriftFromTwoSteps) {
  const auto drifting = noisy(100, 2, [](int i) { return -0.005 * std::clamp(i - 30, 0, 40); });
  const auto drift = changes_in(drifting);
  ASSERT_EQ(drift.size(), 1);
  EXPECT_NEAR(drift[0].leaves, 30, 3);
  EXPECT_NEAR(drift[0].arrives, 70, 3);
  EXPECT_NEAR(LevelSeries(drifting, deviation).fit(drift[0]).rise(), -0.2, 0.01);

  const auto steps = changes_in(noisy(100, 2, [](int i) { return i < 40 ? 0 : i < 60 ? -0.1 : -0.2; }));
  ASSERT_EQ(steps.size(), 2);
  EXPECT_FALSE(steps[0].gradual() || steps[1].gradual());
}

TEST(LevelChanges, MeasureTheNoiseWhateverTheLevelDoes) {
  EXPECT_NEAR(noise_of(noisy(1000, 3, [](int i) { return (i > 500 ? 1 : 0) - (0.001 * i); })), deviation,
              0.001);
}

}  // namespace
}  // namespace fabricprobe
