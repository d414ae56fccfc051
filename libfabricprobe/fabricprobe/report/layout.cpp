#include "fabricprobe/report/layout.hpp"

#include <fmt/format.h>

namespace fabricprobe {

Layout::Layout(const Record& wiring) : assumed(wiring.value("assumed", false)) {
  for (const Record& entry : wiring.at("switches")) {
    Switch& added = switches.emplace_back(Switch{entry.at("name"), entry.at("level")});
    for (const Record& host : entry.at("hosts"))
      added.adapters.push_back({host.at(0), host.at(1), host.at(2), host.at(3)});
  }
  const auto link = [&](const Record& place, const Record& port) {
    return fmt::format("{}:{}", switches.at(place.get<std::size_t>()).name, port.get<int>());
  };
  for (const Record& cable : wiring.at("cables")) {
    cables.push_back({cable.at(0), cable.at(2), link(cable.at(0), cable.at(1)),
                      link(cable.at(2), cable.at(3)), cable.at(4)});
  }
}

}  // namespace fabricprobe
