// Calls libcoll on a program's own buffers and communicator.
// Usage: mpirun -np 4 example-team
#include <coll/team.hpp>
#include <iostream>
#include <numeric>
#include <vector>

namespace {

void compute(MPI_Comm comm) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  coll::Team team(comm);

  // Average a gradient in place.
  std::vector<float> gradient(1'000'000, static_cast<float>(rank));
  team.allreduce(gradient.data(), gradient.data(), gradient.size(), coll::Datatype::float32,
                 coll::ReduceOp::avg);

  // Transpose a matrix that has one row on each rank.
  std::vector<int> row(ranks);
  std::vector<int> column(ranks);
  std::iota(row.begin(), row.end(), 10 * rank);
  team.alltoall(row.data(), column.data(), 1, coll::Datatype::int32);

  if (rank == 0)
    std::cout << "mean rank " << gradient.back() << ", last of the first column " << column.back() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  compute(MPI_COMM_WORLD);
  MPI_Finalize();
}
