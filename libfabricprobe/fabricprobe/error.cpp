#include "fabricprobe/error.hpp"

#include "coll/error.hpp"

namespace fabricprobe {

ExitStatus exit_status_of(const std::exception& error) {
  if (dynamic_cast<const FaultError*>(&error) != nullptr) return ExitStatus::fault;
  if (dynamic_cast<const InputError*>(&error) != nullptr) return ExitStatus::bad_input;
  if (dynamic_cast<const coll::InvalidArgument*>(&error) != nullptr) return ExitStatus::bad_input;
  return ExitStatus::failed;
}

}  // namespace fabricprobe
