#include "fabricprobe/job/rank_map.hpp"

#include <gmock/gmock.h>

namespace fabricprobe {
namespace {

TEST(RankMap, AHostNameStandsForItsSlurmNodeUnlessANodeHasThatName) {
  const std::vector<RankInfo> ranks{{.host = "gpu-1", .own_name = "ip-10-0-0-7.internal"},
                                    {.host = "gpu-2", .own_name = "gpu-3"},
                                    {.host = "gpu-3"}};
  std::vector<std::string> hosts{"IP-10-0-0-7", "gpu-3", "gpu-2"};
  RankMap(ranks).use_node_names(hosts);
  EXPECT_THAT(hosts, testing::ElementsAre("gpu-1", "gpu-3", "gpu-2"));
}

}  // namespace
}  // namespace fabricprobe
