//   Errors for 0x2c90200405d00 "e01"
//      GUID 0x2c90200405d00 port ALL: [SymbolErrorCounter == 65535]
//      GUID 0x2c90200405d00 port 7: [SymbolErrorCounter == 65535] [PortXmitData == 1024 (4.000KB)]
//   ## Summary: 24 nodes checked, 3 bad nodes found
#include "fabricprobe/topology/port_counters.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/scanner.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/topology/ibdiagnet_tables.hpp"

namespace fabricprobe {
namespace {

PortCounters read_port_counters(Scanner& scanner, std::string_view description) {
  PortCounters port{.guid = scanner.hex("a GUID"), .description = std::string(description)};
  scanner.expect("port");
  port.port = scanner.accept("ALL") ? PortCounters::all_ports : scanner.number("a port number");
  scanner.expect(":");
  while (scanner.accept("[")) {
    const std::string name(scanner.until("=="));
    const std::string_view text = scanner.until("]");
    const auto value = to_number<std::uint64_t>(Scanner(text).word());
    if (!value) throw InputError("{} has the value '{}', which is not a count", excerpt(name), excerpt(text));
    if (*value > 0) port.counters[name] = *value;
  }
  return port;
}

/// The table has many more, which count traffic or repeat these in detail. Most have a wider twin.
PortCounters read_port_counters(const IbdiagnetRow& row) {
  constexpr std::array names{"SymbolErrorCounter",
                             "LinkErrorRecoveryCounter",
                             "LinkDownedCounter",
                             "PortRcvErrors",
                             "PortRcvRemotePhysicalErrors",
                             "PortRcvSwitchRelayErrors",
                             "PortXmitDiscards",
                             "PortXmitConstraintErrors",
                             "PortRcvConstraintErrors",
                             "LocalLinkIntegrityErrors",
                             "ExcessiveBufferOverrunErrors",
                             "VL15Dropped",
                             "PortXmitWait"};
  const Guid own = row.maybe_number("PortGUID").value_or(0);
  PortCounters port{.guid = own != 0 ? own : row.number("NodeGUID"), .port = row.port("PortNumber")};
  port.description = fmt::format("{:#018x}", port.guid);
  for (const std::string name : names) {
    const std::uint64_t value = std::max(row.maybe_number(name), row.maybe_number(name + "Ext")).value_or(0);
    if (value > 0) port.counters[name] = value;
  }
  return port;
}

}  // namespace

std::vector<PortCounters> read_port_counters(const Source& source) {
  std::vector<PortCounters> ports;
  if (for_each_ibdiagnet_row(source, "PM_INFO",
                             [&](const IbdiagnetRow& row) { ports.push_back(read_port_counters(row)); }))
    return ports;
  std::string_view description;
  bool recognised = false;
  for_each_line(source, [&](std::string_view line, int /*number*/) {
    if (starts_ibdiagnet_table(line))
      throw InputError(
          "this is ibdiagnet2.db_csv without the table PM_INFO: run ibdiagnet without --skip pm");
    Scanner scanner(line);
    if (scanner.accept("Errors for") || scanner.accept("Data Counters for")) {
      description = scanner.skip_past("\"") ? scanner.until_last("\"") : "";
    } else if (scanner.accept("GUID")) {
      ports.push_back(read_port_counters(scanner, description));
    } else if (!scanner.accept("## Summary")) {
      return;
    }
    recognised = true;
  });
  if (!recognised)
    throw InputError("{} is not the output of ibqueryerrors, or ibdiagnet2.db_csv: it starts '{}'",
                     source.name, excerpt(trim(source.text)));

  std::set<Guid> itemised;
  for (const PortCounters& port : ports) {
    if (port.port != PortCounters::all_ports) itemised.insert(port.guid);
  }
  std::erase_if(ports, [&](const PortCounters& port) {
    return port.port == PortCounters::all_ports && itemised.contains(port.guid);
  });
  return ports;
}

}  // namespace fabricprobe
