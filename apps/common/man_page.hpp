#pragma once

#include <string>
#include <vector>

namespace fabricprobe::app {

/// What a manual says of a program or of one of its subcommands.
struct CommandManual {
  struct Option {
    std::string heading;
    std::string usage;  ///< "-b, --minbytes SIZE".
    std::string help;
  };

  std::string name;  ///< With the program's, for a subcommand.
  std::string summary;
  std::string arguments;  ///< "SRC DST".
  std::string example;
  std::vector<Option> options;
};

/// A page of section 1, in roff. The program comes first, and then its subcommands.
std::string man_page(const std::vector<CommandManual>& commands);

}  // namespace fabricprobe::app
