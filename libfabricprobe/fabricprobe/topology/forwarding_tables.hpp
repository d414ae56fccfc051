#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fabricprobe/base/source.hpp"
#include "fabricprobe/topology/fabric.hpp"

namespace fabricprobe {

/// The unicast forwarding tables of an InfiniBand subnet.
struct ForwardingTables {
  static constexpr std::uint8_t no_port = 255;
  using Table = std::vector<std::uint8_t>;  ///< The port out, by destination LID.

  std::string source;
  std::map<Guid, Table> switches;
  std::vector<Guid> port_guids;  ///< Who owns each LID, where the dump says; else zero.
  /// dump_fts and ibroute read a block too few when the top LID is a multiple of 64. Otherwise zero.
  std::size_t unlisted_lid = 0;
};

/// Reads the output of dump_fts, dump_lfts or ibroute, or OpenSM's opensm-lfts.dump or opensm.fdbs. Throws
/// InputError, also if the dump stops in the middle of a table.
ForwardingTables read_forwarding_tables(const Source& source);

}  // namespace fabricprobe
