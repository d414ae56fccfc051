#pragma once

#include "coll/operation.hpp"
#include "coll/team.hpp"

namespace coll {

inline void call(Team& team, const Operation& operation, const void* input, void* output) {
  const auto [collective, count, type, op] = operation;
  switch (collective) {
    case Collective::allreduce:
      return team.allreduce(input, output, count, type, op);
    case Collective::alltoall:
      return team.alltoall(input, output, count, type);
    case Collective::allgather:
      return team.allgather(input, output, count, type);
    case Collective::reduce_scatter:
      return team.reduce_scatter(input, output, count, type, op);
    case Collective::sendrecv:
      return team.sendrecv(input, output, count, type);
  }
}

}  // namespace coll
