#include "fabricprobe/advisor.hpp"

#include <gmock/gmock.h>

#include <future>

namespace fabricprobe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Advisor small_tree() {
  return Advisor({.topology = "fattree:leaves=4,hosts=4,uplinks=4,rate=10"});
}

TEST(Advisor, KnowsHostsSocketsAndRoutes) {
  const Advisor advisor = small_tree();
  EXPECT_EQ(advisor.hosts().size(), 16);
  EXPECT_EQ(advisor.socket_of("n006.example.org").leaf, 1);
  EXPECT_EQ(advisor.socket_of("n006").port, 2);
  EXPECT_THAT(advisor.route("n000", "n006"), ElementsAre("leaf0:7", "spine2:2", "leaf1:3"));
}

TEST(Advisor, ThreadsMayShareOne) {
  for (const char* routing : {"modulo", "even-split"}) {
    const AdvisorOptions options{.topology = "fattree:leaves=16,hosts=4,uplinks=3,rate=10",
                                 .routing = routing};
    const Advisor shared(options);
    std::vector<std::future<Forecast>> forecasts;
    for (int i = 0; i < 4; ++i)
      forecasts.push_back(std::async(std::launch::async, [&] { return shared.predict(shared.hosts()); }));
    const double alone = Advisor(options).predict(shared.hosts()).predicted_gbs;
    for (std::future<Forecast>& forecast : forecasts) EXPECT_EQ(forecast.get().predicted_gbs, alone);
  }
}

TEST(Advisor, ChoosesHostsThatItPredictsToBeFastOrSlow) {
  const Advisor advisor = small_tree();
  EXPECT_NEAR(advisor.predict(advisor.choose(advisor.hosts(), 8)).predicted_gbs, 10, 0.01);
  const Forecast worst = advisor.predict(advisor.choose(advisor.hosts(), 8, {}, "worst-case"));
  EXPECT_LT(worst.predicted_gbs, 7);
  EXPECT_GE(worst.bound_gbs, worst.predicted_gbs);
  EXPECT_THAT(worst.bound_link, HasSubstr(":"));
  EXPECT_EQ(advisor.predict({"n003"}).predicted_gbs, 0);
}

TEST(Advisor, RefusesBadArgumentsByName) {
  const Advisor advisor = small_tree();
  const auto refuses = [](const char* cause) { return ThrowsMessage<std::runtime_error>(HasSubstr(cause)); };
  EXPECT_THAT([&] { return advisor.predict({"n000", "gpu7"}); }, refuses("gpu7"));
  EXPECT_THAT([&] { return advisor.predict({"n000", "N000"}); }, refuses("n000 is given twice"));
  EXPECT_THAT([&] { return advisor.predict({}); }, refuses("no host"));
  EXPECT_THAT([&] { return advisor.predict({"n000"}, {.ranks_per_node = 0}); }, refuses("needs a rank"));
  EXPECT_THAT([&] { return advisor.choose(advisor.hosts(), 17); }, refuses("17"));
  EXPECT_THAT([&] { return advisor.choose(advisor.hosts(), -1); }, refuses("-1"));
  EXPECT_THAT([&] { return advisor.choose(advisor.hosts(), 2, {}, "nice"); }, refuses("worst-case"));
  EXPECT_THAT([] { return Advisor({.topology = "fattree:", .host_rate = 0}); }, refuses("rate"));
  EXPECT_THAT([] { return Advisor({}); }, refuses("topology"));
}

}  // namespace
}  // namespace fabricprobe
