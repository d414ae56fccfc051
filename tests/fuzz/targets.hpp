#pragma once

#include <span>
#include <string>
#include <string_view>

#include "support/scratch_dir.hpp"

namespace fuzz {

/// Reads `text` as the commands do, and goes on to use what it read. Files go into `scratch`.
struct Target {
  std::string_view name;
  void (*run)(const std::string& text, ScratchDir& scratch);
};

std::span<const Target> targets();

}  // namespace fuzz
