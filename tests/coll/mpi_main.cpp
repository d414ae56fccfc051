#include <gtest/gtest.h>

#include "coll/contract.hpp"
#include "coll/transport/mpi.hpp"

void on_every_rank(const std::function<void(coll::Transport&)>& body) {
  coll::MpiTransport transport(MPI_COMM_WORLD);
  body(transport);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  GTEST_FLAG_SET(brief, true);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
