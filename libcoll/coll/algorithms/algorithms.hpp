#pragma once

#include <memory>

#include "coll/schedule.hpp"

namespace coll {

/// Allreduce round a ring in rank order: a reduce-scatter, then an allgather.
std::unique_ptr<Schedule> ring_allreduce(int ranks);

/// Alltoall in which round k sends to the rank k + 1 places ahead.
std::unique_ptr<Schedule> shift_alltoall(int ranks);

}  // namespace coll
