#pragma once

#include <cstdint>
#include <string_view>

namespace fabricprobe {

/// Where a fact came from. What is assumed is never accused, and never quoted as if it had been read.
enum class Origin : std::uint8_t {
  assumed,
  read,    ///< From a file, a log or the hardware's own description.
  stated,  ///< By the user.
  measured,
};

template <typename T>
struct Known {
  T value{};
  Origin origin = Origin::assumed;
  std::string_view source = "assumed";  ///< The same in words, such as "the cables' data rate".

  [[nodiscard]] bool assumed() const { return origin == Origin::assumed; }
};

}  // namespace fabricprobe
