#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>

#include "coll/error.hpp"

namespace fabricprobe {

enum class ExitStatus : std::uint8_t {
  fine = 0,
  fault = 1,      ///< Something is wrong with the cluster, or with the file being checked.
  bad_input = 2,  ///< Bad usage, or unreadable input.
  failed = 3,     ///< The run itself failed.
};

/// An error whose message is fit to show to the user as it stands.
template <ExitStatus status>
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

using FaultError = Error<ExitStatus::fault>;
using InputError = Error<ExitStatus::bad_input>;
using RunError = Error<ExitStatus::failed>;

inline ExitStatus exit_status_of(const std::exception& error) {
  if (dynamic_cast<const FaultError*>(&error) != nullptr) return ExitStatus::fault;
  if (dynamic_cast<const InputError*>(&error) != nullptr) return ExitStatus::bad_input;
  if (dynamic_cast<const coll::InvalidArgument*>(&error) != nullptr) return ExitStatus::bad_input;
  return ExitStatus::failed;
}

/// Takes a remark that the user should see, but that stops nothing.
using Notify = std::function<void(const std::string&)>;

}  // namespace fabricprobe
