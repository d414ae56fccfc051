#include "coll/verbs/gid.hpp"

#include <arpa/inet.h>
#include <gtest/gtest.h>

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

}  // namespace
}  // namespace coll::verbs
