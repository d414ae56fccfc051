#include "coll/shared/window.hpp"

#include <algorithm>
#include <exception>

#include "coll/transport/mpi.hpp"

namespace coll {

std::vector<int> shared_memory_domains(MPI_Comm comm) {
  int lowest = 0;
  int size = 0;
  MPI_Comm_rank(comm, &lowest);
  MPI_Comm_size(comm, &size);
  MPI_Comm split = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, lowest, MPI_INFO_NULL, &split));
  check_mpi(MPI_Bcast(&lowest, 1, MPI_INT, 0, Communicator(split).get()));
  std::vector<int> domains(size);
  check_mpi(MPI_Allgather(&lowest, 1, MPI_INT, domains.data(), 1, MPI_INT, comm));
  return domains;
}

std::unique_ptr<SharedWindow> SharedWindow::open(MPI_Comm comm, const Patience& patience) {
  const std::vector<int> domains = shared_memory_domains(comm);
  if (std::ranges::max(domains) != 0) return nullptr;
  const auto ranks = static_cast<int>(domains.size());
  int self = 0;
  MPI_Comm_rank(comm, &self);

  // Each region on pages of its own, which its owner touches first, lies in that rank's NUMA node.
  MPI_Info apart = MPI_INFO_NULL;
  MPI_Info_create(&apart);
  MPI_Info_set(apart, "alloc_shared_noncontig", "true");
  const std::size_t bytes = Mailboxes::region_bytes(ranks);
  std::byte* own = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  const int status = MPI_Win_allocate_shared(static_cast<MPI_Aint>(bytes), 1, apart, comm,
                                             static_cast<void*>(&own), &window);
  MPI_Info_free(&apart);
  check_mpi(status);
  std::fill_n(own, bytes, std::byte{});

  std::vector<std::byte*> regions(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    MPI_Aint size = 0;
    int unit = 0;
    check_mpi(MPI_Win_shared_query(window, rank, &size, &unit, static_cast<void*>(&regions[rank])));
  }
  check_mpi(MPI_Win_fence(0, window));
  return std::make_unique<SharedWindow>(window, NodeLocal({regions, Rank(self), patience}));
}

SharedWindow::~SharedWindow() {
  if (std::uncaught_exceptions() == 0) MPI_Win_free(&window_);
}

}  // namespace coll
