#pragma once

#include <string>
#include <vector>

namespace fabricprobe::app {

/// What is known of the values of an option or argument, without reading one.
struct ValueHints {
  std::vector<std::string> words;  ///< Some that it takes. One that ends in a colon is only a start.
  bool path = false;               ///< Any other value names a file or folder.
};

/// What a manual says of a program or of one of its subcommands.
struct CommandManual {
  struct Option {
    std::string heading;
    std::vector<std::string> names;  ///< "-b" and "--minbytes", or an argument's "SRC".
    std::string value;               ///< "SIZE". Empty for a flag or an argument.
    std::string help;
    ValueHints hints;

    [[nodiscard]] bool is_argument() const { return !names.front().starts_with('-'); }
  };

  std::string name;  ///< With the program's, for a subcommand.
  std::string summary;
  std::string arguments;  ///< "SRC DST".
  std::string example;
  std::vector<Option> options;
};

}  // namespace fabricprobe::app
