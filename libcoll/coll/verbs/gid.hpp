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

/// How to address a peer on InfiniBand.
struct InfinibandPath {
  bool routed = false;    ///< The peer is in another subnet, so packets need a global route header.
  std::uint16_t lid = 0;  ///< To which the packets are sent.
};

/// The last 16 bits of a GID's prefix number its subnet. The 16 bits before them may hold a floating LID, by
/// which other subnets reach the peer's leaf. That differs within a subnet, so it is left out of the
/// comparison.
inline InfinibandPath infiniband_path(const Gid& own, const Gid& peer, std::uint16_t peer_lid) {
  const auto word_at = [](const Gid& gid, std::size_t byte) {
    return static_cast<std::uint16_t>((gid.address.at(byte) * 256) + gid.address.at(byte + 1));
  };
  constexpr std::size_t floating_lid_byte = 4;
  constexpr std::size_t subnet_byte = 6;
  const bool routed = word_at(own, subnet_byte) != word_at(peer, subnet_byte);
  const std::uint16_t floating_lid = word_at(peer, floating_lid_byte);
  return {routed, routed && floating_lid != 0 ? floating_lid : peer_lid};
}

}  // namespace coll::verbs
