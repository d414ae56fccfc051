#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fabricprobe/base/source.hpp"
#include "fabricprobe/topology/fabric.hpp"

namespace fabricprobe {

/// Counters that are not zero, by their names in ibqueryerrors.
using Counters = std::map<std::string, std::uint64_t>;

struct PortCounters {
  Guid guid = 0;  ///< A switch's own, or an adapter port's.
  std::string description;
  int port = 0;  ///< `all_ports` where a switch gave only its sums.
  Counters counters;

  static constexpr int all_ports = 255;
};

/// Reads the output of ibqueryerrors, or ibdiagnet2.db_csv. Throws InputError.
std::vector<PortCounters> read_port_counters(const Source& source);

}  // namespace fabricprobe
