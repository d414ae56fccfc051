#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <tuple>

namespace coll::verbs {

/// One entry of a port's GID table.
struct Gid {
  int index = 0;
  bool roce_v2 = false;
  std::array<std::uint8_t, 16> address{};

  [[nodiscard]] bool is_ipv4() const {
    constexpr std::array<std::uint8_t, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    return std::equal(mapped.begin(), mapped.end(), address.begin());
  }
  /// fe80::/10 or 169.254/16, which no router passes on.
  [[nodiscard]] bool is_link_local() const {
    return is_ipv4() ? address[12] == 169 && address[13] == 254
                     : address[0] == 0xfe && (address[1] & 0xc0U) == 0x80;
  }
};

/// The entry likeliest to reach other hosts. Indices differ from host to host, so none can be assumed.
/// `table` must not be empty.
inline Gid choose_gid(std::span<const Gid> table) {
  return *std::ranges::max_element(table, {}, [](const Gid& gid) {
    return std::tuple(gid.roce_v2, !gid.is_link_local(), gid.is_ipv4(), -gid.index);
  });
}

}  // namespace coll::verbs
