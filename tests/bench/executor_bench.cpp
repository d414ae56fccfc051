// What the executor costs: its shift and ring over MPI, against the same steps written out with MPI_Sendrecv.
// Usage: mpirun -np 2 bench-executor
#include <fmt/format.h>

#include <cstring>

#include "bench/race.hpp"
#include "coll/algorithms/catalog.hpp"
#include "coll/executor/plan.hpp"
#include "coll/names.hpp"
#include "coll/transport/mpi.hpp"

namespace {

using namespace coll;

void exchange(const std::byte* source, int to, std::byte* target, int from, std::size_t bytes) {
  const int count = static_cast<int>(bytes);
  MPI_Sendrecv(source, count, MPI_BYTE, to, 0, target, count, MPI_BYTE, from, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

void shift_by_hand(int rank, int ranks, const std::byte* in, std::byte* out, std::size_t chunk) {
  std::memcpy(out + (rank * chunk), in + (rank * chunk), chunk);
  for (int shift = 1; shift < ranks; ++shift) {
    const int to = wrap(rank + shift, ranks);
    const int from = wrap(rank - shift, ranks);
    exchange(in + (to * chunk), to, out + (from * chunk), from, chunk);
  }
}

void ring_by_hand(int rank, int ranks, const std::byte* in, std::byte* out, std::size_t chunk) {
  for (int step = 0; step < 2 * (ranks - 1); ++step) {
    const std::size_t leaving = wrap(rank - step, ranks) * chunk;
    const std::size_t arriving = wrap(rank - step - 1, ranks) * chunk;
    exchange((step == 0 ? in : out) + leaving, wrap(rank + 1, ranks), out + arriving, wrap(rank - 1, ranks),
             chunk);
    if (step >= ranks - 1) continue;
    host_memory().reduce(Datatype::float32, ReduceOp::sum, {out + arriving, chunk}, out + arriving,
                         in + arriving);
  }
}

/// Prints one row, and returns whether it meets the target.
bool compare(const Group& group, Collective collective, std::size_t size) {
  const int ranks = group.size();
  const std::size_t per_chunk = std::max<std::size_t>(1, size / sizeof(float) / ranks);
  const bool alltoall = collective == Collective::alltoall;
  const Operation operation{collective, alltoall ? per_chunk : per_chunk * ranks};
  const Buffer in = host_memory().allocate(operation.buffer_bytes(ranks));
  const Buffer out = host_memory().allocate(in.size());
  const std::string algorithm = default_algorithm(collective);
  Plan plan(*make_schedule(collective, algorithm, ranks), operation, group, in.bytes(), out.bytes());

  const auto by_hand = alltoall ? shift_by_hand : ring_by_hand;
  const auto us =
      race({[&] { by_hand(group.self(), ranks, in.data(), out.data(), per_chunk * sizeof(float)); },
            [&] { plan.run(); }});
  const bool met = us[1] <= std::max(1.1 * us[0], us[0] + 0.2);
  if (group.self() == 0) {
    fmt::print("{:9} {:>9} {:>12.2f} {:>12.2f} {:>6.2f}  {}\n", algorithm, in.size(), us[0], us[1],
               us[1] / us[0], met ? "ok" : "MISSED");
  }
  return met;
}

bool compare_all() {
  MpiTransport transport(MPI_COMM_WORLD);
  const Group group(transport);
  if (group.self() == 0) {
    fmt::print("Target: within 10% or 0.2 us.\n{:9} {:>9} {:>12} {:>12} {:>6}\n", "algorithm", "bytes",
               "sendrecv_us", "executor_us", "ratio");
  }
  bool met = true;
  for (const Collective collective : all_values<Collective>()) {
    for (std::size_t size = 8; size <= 64U << 20U; size *= 2) met &= compare(group, collective, size);
  }
  return met;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const bool met = compare_all();
  MPI_Finalize();
  return met ? 0 : 1;
}
