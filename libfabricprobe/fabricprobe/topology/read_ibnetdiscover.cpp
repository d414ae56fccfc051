// A record is a node's line and then one line for each cabled port:
//
//   Switch  8 "S-0002c90200417400"  # "e04" base port 0 lid 4 lmc 0
//   [1]  "H-0002c90300a3ecdc"[1](2c90300a3ecdd)  # "c013 HCA-1" lid 14 4xQDR
//
//   Ca  1 "H-0002c90300a3ecdc"  # "c013 HCA-1"
//   [1](2c90300a3ecdd)  "S-0002c90200417400"[1]  # lid 14 lmc 0 "e04" lid 4 4xQDR
#include <map>
#include <set>

#include "fabricprobe/base/scanner.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/topology/readers.hpp"

namespace fabricprobe {
namespace {

struct NodeName {
  Guid guid;
  NodeKind kind;
};

NodeName read_node_name(Scanner& scanner) {
  scanner.expect("\"");
  NodeKind kind = NodeKind::service;
  if (scanner.accept("S-")) {
    kind = NodeKind::switch_chip;
  } else if (scanner.accept("H-")) {
    kind = NodeKind::adapter;
  } else if (!scanner.accept("R-")) {
    scanner.fail("a node such as S-0002c90200417400");
  }
  const Guid guid = scanner.hex("a GUID");
  scanner.expect("\"");
  return {guid, kind};
}

struct PortName {
  int number = 0;
  Guid guid = 0;
};

/// `[1]`, `[13][ext 6]` or `[1](2c90300a3ecdd)`.
PortName read_port(Scanner& scanner) {
  scanner.expect("[");
  PortName port{.number = scanner.number("a port number")};
  scanner.expect("]");
  if (scanner.accept("[ext")) scanner.until("]");
  if (scanner.accept("(")) {
    const Guid guid = scanner.hex("a port GUID");
    scanner.expect(")");
    if (guid > 0xff) port.guid = guid;  // ibdiagnet repeats the port's number here.
  }
  return port;
}

int read_lid(Scanner& scanner) {
  return scanner.accept("lid") ? scanner.number("a LID") : 0;
}

class NetdiscoverReader {
 public:
  void read_line(std::string_view line, int number) {
    Scanner scanner(line);
    if (line.size() > 1 && line[0] == '[' && is_digit(line[1])) {
      read_cable(scanner, number);
    } else if (scanner.accept("Switch") || scanner.accept("Ca") || scanner.accept("Hca") ||
               scanner.accept("Rt")) {
      if (const auto ports = scanner.maybe_number()) read_node(scanner, *ports);
    }
  }

  FabricBuilder finish(const Source& source) {
    std::erase_if(mentioned_, [&](const auto& entry) { return described_.contains(entry.first); });
    if (!mentioned_.empty()) {
      const Mention& first = mentioned_.begin()->second;
      throw InputError(
          "{} is truncated: it has cables to {} that it never describes, such as '{}' on line {}",
          source.name, counted(mentioned_.size(), "node"), first.description, first.line);
    }
    return std::move(builder_);
  }

 private:
  struct Mention {
    std::string description;
    int line;
  };

  void read_node(Scanner& scanner, int ports) {
    const NodeName name = read_node_name(scanner);
    current_ = builder_.node(name.guid, name.kind, scanner.skip_past("\"") ? scanner.until_last("\"") : "");
    builder_.count_ports(current_, ports);
    described_.insert(current_);
  }

  void read_cable(Scanner& scanner, int line) {
    if (!current_.valid()) throw InputError("this port belongs to no node: the start of the dump is missing");
    const PortName near = read_port(scanner);
    const NodeName peer_name = read_node_name(scanner);
    const PortName far = read_port(scanner);

    scanner.accept("#");
    const int near_lid = read_lid(scanner);
    const std::string_view description = scanner.skip_past("\"") ? scanner.until_last("\"") : "";
    const int far_lid = read_lid(scanner);
    const int lanes = scanner.maybe_number().value_or(0);
    const CableRate rate = scanner.accept("x") ? infiniband_rate(lanes, scanner.word()) : CableRate{};

    const NodeId peer = builder_.node(peer_name.guid, peer_name.kind, description);
    mentioned_.try_emplace(peer, Mention{std::string(description), line});
    builder_.address({current_, near.number}, near_lid, near.guid);
    builder_.address({peer, far.number}, far_lid, far.guid);
    builder_.cable({current_, near.number}, {peer, far.number}, rate);
  }

  FabricBuilder builder_;
  NodeId current_;
  std::set<NodeId> described_;
  std::map<NodeId, Mention> mentioned_;
};

}  // namespace

FabricBuilder read_ibnetdiscover(const Source& source, const Notify& /*notify*/) {
  NetdiscoverReader reader;
  for_each_line(source, [&](std::string_view line, int number) { reader.read_line(line, number); });
  return reader.finish(source);
}

}  // namespace fabricprobe
