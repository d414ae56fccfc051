#include <cstdlib>

#include "coll/contract.hpp"
#include "coll/transport/mpi.hpp"
#include "coll/verbs/verbs.hpp"

/// Each rank has its adapter's name in $ADAPTER. Writes are short, so that long messages are split, and every
/// other rank writes as for adaptive routing.
void on_every_rank(const std::function<void(coll::Transport&)>& body) {
  coll::MpiTransport introducer(MPI_COMM_WORLD);
  const char* adapter = secure_getenv("ADAPTER");
  const auto verbs = coll::open_verbs(introducer, {.device = adapter != nullptr ? adapter : "",
                                                   .max_write_bytes = 65'536,
                                                   .adaptive = introducer.self() % 2 == 0});
  body(*verbs);
  MPI_Barrier(MPI_COMM_WORLD);
}
