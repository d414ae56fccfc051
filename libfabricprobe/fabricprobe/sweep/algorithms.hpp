#pragma once

#include <string>
#include <vector>

#include "fabricprobe/sweep/request.hpp"

namespace fabricprobe {

/// The request's algorithms, or the default one. Throws InputError with the choices.
std::vector<std::string> checked_algorithms(const SweepRequest& request, bool measuring);

}  // namespace fabricprobe
