#pragma once

#include <string>
#include <vector>

#include "fabricprobe/journal/host.hpp"

// PCIe's Access Control Services, which can make a switch send to the processor what it would have passed
// straight from one device to another.
namespace fabricprobe {

// Bits of the ACS control register.
inline constexpr unsigned acs_request_redirect = 0x04;
inline constexpr unsigned acs_completion_redirect = 0x08;
inline constexpr unsigned acs_direct_translated = 0x40;

/// `ats` is whether the adapter translates addresses itself, which a bridge may be set to let through.
constexpr bool acs_redirects(unsigned control, bool ats = false) {
  if (ats && (control & acs_direct_translated) != 0) return false;
  return (control & (acs_request_redirect | acs_completion_redirect)) != 0;
}

/// Two devices behind one PCIe switch. Between any others, traffic crosses the processor whatever ACS does.
struct PeerPath {
  std::string ends;                      ///< "gpu0 and mlx5_0".
  std::vector<std::string> redirecting;  ///< Of the bridges between them.
  bool unread = false;                   ///< The setting of some is unknown.
};

/// From each GPU to its nearest adapters, or if it has none, to its nearest GPUs.
std::vector<PeerPath> peer_paths(const HostInventory& host);

}  // namespace fabricprobe
