#pragma once

#include "common/manual.hpp"

namespace fabricprobe::app {

/// A page of section 1, in roff. The program comes first, and then its subcommands.
std::string man_page(const std::vector<CommandManual>& commands);

}  // namespace fabricprobe::app
