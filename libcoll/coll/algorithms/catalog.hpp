#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "coll/schedule.hpp"

namespace coll {

/// The algorithms of a collective, by the names that `make_schedule` takes. The first is the default, and
/// follows the rank order exactly.
std::vector<std::string_view> algorithm_names(Collective collective);

/// Throws InvalidArgument, with the choices, if the collective has no such algorithm.
std::unique_ptr<Schedule> make_schedule(Collective collective, std::string_view algorithm, int ranks);

}  // namespace coll
