#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fabricprobe {

struct ProcessResult {
  bool succeeded = false;
  std::string output;  ///< Standard output and standard error, together.
};

/// Runs a program found on PATH, with no shell, and waits for it. Empty if there is no such program.
std::optional<ProcessResult> run_process(std::vector<std::string> arguments);

/// The value of an environment variable, or an empty string.
std::string environment(const char* name);

}  // namespace fabricprobe
