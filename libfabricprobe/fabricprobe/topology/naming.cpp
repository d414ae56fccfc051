#include "fabricprobe/topology/naming.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/hostlist.hpp"
#include "fabricprobe/base/scanner.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe {

NodeNameMap read_node_name_map(const Source& source) {
  NodeNameMap names;
  for_each_line(source, [&](std::string_view line, int /*number*/) {
    Scanner scanner(line);
    if (scanner.accept("#")) return;
    const std::string instance = lower_case(line).starts_with("i-") ? lower_case(scanner.word()) : "";
    if (instance.empty() && !scanner.accept("0x")) scanner.fail("a GUID such as 0x0002c90300a2d5dc");
    const Guid guid = instance.empty() ? scanner.hex("a GUID") : 0;
    const std::string_view rest = scanner.rest();
    const std::string_view name =
        scanner.accept("\"") ? scanner.until("\"") : trim(rest.substr(0, rest.find('#')));
    if (name.empty()) scanner.fail("a name");
    (instance.empty() ? names.by_guid[guid] : names.instances[instance]) = name;
  });
  return names;
}

bool Naming::allows(const std::string& adapter, int port) const {
  const std::string with_port = fmt::format("{}:{}", adapter, port);
  return adapters.empty() || std::ranges::any_of(adapters, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), (contains(pattern, ":") ? with_port : adapter).c_str(),
                          FNM_CASEFOLD) == 0;
         });
}

AdapterName parse_adapter_description(std::string_view description) {
  Scanner scanner(description);
  const std::string_view host = scanner.word();
  const std::string lower = lower_case(description);
  constexpr std::array vendors{"mellanox technologies", "infiniband hca", "connectx", "infinihost",
                               "infinipath"};
  const bool factory = std::ranges::any_of(vendors, [&](const char* vendor) {
    // A host may well be called connectx1: only a description of several words can be a product's.
    return contains(lower, vendor) && (contains(vendor, " ") || !contains(lower_case(host), vendor));
  });
  const bool unset = host_key(host) == "localhost" || host == "(none)";
  if (factory || unset) return {.adapter = std::string(description)};
  return {.host = std::string(host), .adapter = std::string(scanner.rest())};
}

bool is_aggregation_node(std::string_view description) {
  return contains(lower_case(description), "aggregation node");
}

}  // namespace fabricprobe
