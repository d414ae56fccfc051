//   Unicast lids [0x0-0x18] of switch Lid 4 guid 0x0002c90200417400 (e04):
//   0x0001 005 : (Channel Adapter portguid 0x0002c90300a2d5dd: 'c001 HCA-1')
//   24 valid lids dumped
//
// OpenSM writes the range in decimal and `#` for the colon. Ports are decimal, for all their zeros.
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/scanner.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/topology/forwarding_tables.hpp"

namespace fabricprobe {
namespace {

constexpr std::uint64_t first_multicast_lid = 0xc000;
constexpr std::uint64_t lids_in_a_block = 64;
constexpr std::size_t max_tables = 16'384;

class TablesReader {
 public:
  void read_line(std::string_view line, int number) {
    Scanner scanner(line);
    if (scanner.accept("0x")) return read_entry(scanner);
    if (scanner.accept("Unicast lids")) return read_header(scanner, number);
    if (scanner.accept("dump_ucast_routes: Switch")) return open_table(scanner.hex("a GUID"), number);
    if (const auto count = scanner.maybe_number(); count && scanner.accept("valid lids dumped")) {
      if (table_ != nullptr && *count > entries_) {
        throw InputError(
            "the table that starts on line {} should have {} entries, but has {}: lines are missing",
            header_line_, *count, entries_);
      }
      lids_to_come_ = false;
    } else if (Scanner(line).skip_past("lids dumped") || contains(line, "iberror")) {
      lids_to_come_ = false;  // ibroute stops with an error at the end of some switches' tables.
    }
  }

  ForwardingTables finish(const Source& source) {
    if (tables_.switches.empty()) {
      throw InputError(
          "{} holds no forwarding tables; expected the output of dump_fts, dump_lfts or ibroute, or "
          "opensm-lfts.dump",
          source.name);
    }
    if (lids_to_come_) {
      throw InputError("{} is truncated: it stops in the table that starts on line {}", source.name,
                       header_line_);
    }
    if (tables_.unlisted_lid < tables_.port_guids.size()) tables_.unlisted_lid = 0;
    tables_.source = source.name;
    return std::move(tables_);
  }

 private:
  void read_header(Scanner& scanner, int line) {
    scanner.until("-");
    const bool from_opensm = !Scanner(scanner).accept("0x");
    const std::uint64_t top = from_opensm ? scanner.number("a LID") : scanner.hex("a LID");
    if (!from_opensm && top % lids_in_a_block == 0) tables_.unlisted_lid = top;
    if (!scanner.skip_past("guid")) scanner.fail("the switch's GUID");
    open_table(scanner.hex("the switch's GUID"), line);
    top_lid_ = top;
    lids_to_come_ = true;
  }

  void open_table(Guid guid, int line) {
    table_ = &tables_.switches[guid];
    if (tables_.switches.size() > max_tables)
      throw InputError("more than the limit of {} tables", max_tables);
    table_->clear();
    header_line_ = line;
    entries_ = 0;
  }

  void read_entry(Scanner& scanner) {
    const std::uint64_t lid = scanner.hex("a LID");
    if (lid >= first_multicast_lid) return;
    if (table_ == nullptr)
      throw InputError("this entry belongs to no table: the start of the dump is missing");
    scanner.accept(":");
    if (scanner.accept("UNREACHABLE")) return;
    const int port = scanner.number("a port number");
    if (port > ForwardingTables::no_port) throw InputError("no switch has a port {}", port);

    if (table_->size() <= lid) table_->resize(lid + 1, ForwardingTables::no_port);
    (*table_)[lid] = static_cast<std::uint8_t>(port);
    ++entries_;
    if (lid == top_lid_) lids_to_come_ = false;

    if (tables_.port_guids.size() <= lid) tables_.port_guids.resize(lid + 1);
    if (tables_.port_guids[lid] == 0 && scanner.skip_past("portguid"))
      tables_.port_guids[lid] = scanner.hex("a GUID");
  }

  ForwardingTables tables_;
  ForwardingTables::Table* table_ = nullptr;
  int header_line_ = 0;
  int entries_ = 0;
  std::uint64_t top_lid_ = 0;
  bool lids_to_come_ = false;
};

}  // namespace

ForwardingTables read_forwarding_tables(const Source& source) {
  TablesReader reader;
  for_each_line(source, [&](std::string_view line, int number) { reader.read_line(line, number); });
  return reader.finish(source);
}

}  // namespace fabricprobe
