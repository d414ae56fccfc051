#include "coll/verbs/gid.hpp"

#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <utility>
#include <vector>

namespace coll::verbs {
namespace {

/// Linux lists each address twice: for RoCE v1 and then for v2.
int chosen_among(const std::vector<const char*>& addresses) {
  std::vector<Gid> table;
  for (const char* address : addresses) {
    for (const bool v2 : {false, true}) {
      table.push_back({static_cast<int>(table.size()), v2});
      EXPECT_EQ(inet_pton(AF_INET6, address, table.back().address.data()), 1);
    }
  }
  return choose_gid(table).index;
}

TEST(Gid, TheChoiceIsRoceV2AndRoutableAndIpv4IfItCanBe) {
  EXPECT_EQ(chosen_among({"fe80::1"}), 1);
  EXPECT_EQ(chosen_among({"fe80::1", "::ffff:192.0.2.1"}), 3);
  EXPECT_EQ(chosen_among({"fe80::1", "2001:db8::1", "::ffff:192.0.2.1", "::ffff:192.0.2.2"}), 5);
  EXPECT_EQ(chosen_among({"fe80::1", "::ffff:169.254.0.1", "2001:db8::1"}), 5);
}

std::pair<bool, int> path_between(const char* own, const char* peer) {
  Gid from;
  Gid to;
  EXPECT_EQ(inet_pton(AF_INET6, own, from.address.data()), 1);
  EXPECT_EQ(inet_pton(AF_INET6, peer, to.address.data()), 1);
  const InfinibandPath path = infiniband_path(from, to, 7);
  return {path.routed, path.lid};
}

TEST(Gid, OnlyAPeerInAnotherSubnetIsRouted) {
  EXPECT_EQ(path_between("fe80::1", "fe80::2"), std::pair(false, 7));
  EXPECT_EQ(path_between("fec0:0:a001:1::1", "fec0:0:a002:1::2"), std::pair(false, 7));
  EXPECT_EQ(path_between("fec0:0:a001:1::1", "fec0:0:b002:2::2"), std::pair(true, 0xb002));
  EXPECT_EQ(path_between("fec0:0:0:1::1", "fec0:0:0:2::2"), std::pair(true, 7));
}

}  // namespace
}  // namespace coll::verbs
