#pragma once

#include <string>
#include <vector>

#include "fabricprobe/base/source.hpp"
#include "fabricprobe/journal/host.hpp"

namespace fabricprobe {

/// What the text of `lspci -vvv`, or some lines of it, shows of one host.
struct PciListing {
  HostInventory host;  ///< Its adapters have no ports, and are named `nic0`, `nic1` and so on.
  bool whole = false;  ///< It shows what lies behind each bridge.
  /// The devices at which ACS redirects, on whatever path. Empty text is one whose address was cut away.
  std::vector<std::string> redirecting;
};

/// One for each label that pdsh or clush has put before the lines. None if it is not lspci's text. Throws
/// InputError, also if the text shows no link and no ACS, as it does without root.
std::vector<PciListing> read_lspci(const Source& source);

}  // namespace fabricprobe
