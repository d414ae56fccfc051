#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/job/cluster.hpp"

// What rank 0 and the other ranks say to each other.
namespace fabricprobe {

using Bytes = std::vector<std::uint8_t>;

/// Sent once all ranks have described themselves.
struct Welcome {
  std::vector<std::string> hosts;  ///< By world rank.
  bool crowded = false;
};

using Command = std::variant<Trial, Probe, ExitStatus, Survey, DevicePlan>;

/// Defined for the types above, and for what the ranks reply.
template <typename T>
Bytes encode(const T& value);
template <typename T>
T decode(const Bytes& bytes);

}  // namespace fabricprobe
