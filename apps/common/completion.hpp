#pragma once

#include "common/manual.hpp"

// Scripts with which a shell completes a program's subcommands, options and values. The program comes first
// in `commands`, and then its subcommands.
namespace fabricprobe::app {

std::string bash_completion(const std::vector<CommandManual>& commands);
/// It can be sourced, or put on fpath as _PROGRAM.
std::string zsh_completion(const std::vector<CommandManual>& commands);

}  // namespace fabricprobe::app
