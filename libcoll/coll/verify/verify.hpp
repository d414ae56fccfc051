#pragma once

#include <vector>

#include "coll/verify/defect.hpp"

namespace coll {

/// No more defects than this are reported.
inline constexpr std::size_t max_defects = 20;

/// Runs a schedule symbolically, with no send buffering, out of place and, if it claims to work so, in place.
/// Empty if it is right for every size. Throws InvalidArgument if it is too large to verify.
std::vector<Defect> verify(const Schedule& schedule);

}  // namespace coll
