#include "coll/contract.hpp"
#include "coll/transport/mpi.hpp"

void on_every_rank(const std::function<void(coll::Transport&)>& body) {
  coll::MpiTransport transport(MPI_COMM_WORLD);
  body(transport);
  MPI_Barrier(MPI_COMM_WORLD);
}
