// `auto` against the MPI library's own collectives, through one timing loop. It prints the table of
// docs/benchmarks.md. Usage: mpirun -np 2 --bind-to core bench-team
#include <fmt/format.h>

#include <cmath>

#include "bench/race.hpp"
#include "coll/memory/memory.hpp"
#include "coll/team.hpp"

namespace {

using namespace coll;

struct Score {
  const char* name;
  double least_wanted;
  double mean_wanted;
  double least = INFINITY;
  double log_sum = 0;
  int sizes = 0;

  std::string add(const std::vector<double>& us) {
    least = std::min(least, us[0] / us[1]);
    log_sum += std::log(us[0] / us[1]);
    ++sizes;
    return fmt::format(" {:.2f} | {:.2f} | {:.2f} |", us[0], us[1], us[0] / us[1]);
  }
  [[nodiscard]] double mean() const { return std::exp(log_sum / sizes); }
  [[nodiscard]] bool met() const { return least >= least_wanted && mean() >= mean_wanted; }
};

bool compare_all() {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Team team(MPI_COMM_WORLD);
  Score allreduce{"allreduce", 1.3, 2};
  Score alltoall{"alltoall", 0.95, 1.3};
  std::string table =
      "| Bytes | MPI_Allreduce us | auto us | Speed-up | MPI_Alltoall us | auto us | Speed-up "
      "|\n|--:|--:|--:|--:|--:|--:|--:|\n";
  for (std::size_t size = 8; size <= 64U << 20U; size *= 2) {
    const int count = static_cast<int>(size / sizeof(float));
    const int block = std::max(1, count / ranks);
    const Buffer in = host_memory().allocate(std::max(size, block * sizeof(float) * ranks));
    const Buffer out = host_memory().allocate(in.size());
    table += fmt::format("| {} |", size);
    table += allreduce.add(
        race({[&] { MPI_Allreduce(in.data(), out.data(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); },
              [&] { team.allreduce(in.data(), out.data(), count, Datatype::float32); }}));
    table += alltoall.add(race(
        {[&] { MPI_Alltoall(in.data(), block, MPI_FLOAT, out.data(), block, MPI_FLOAT, MPI_COMM_WORLD); },
         [&] { team.alltoall(in.data(), out.data(), block, Datatype::float32); }}));
    table += "\n";
  }
  for (const Score& score : {allreduce, alltoall}) {
    table += fmt::format("\n{}: at least {:.2f}x (target {}), geometric mean {:.2f}x (target {}): {}",
                         score.name, score.least, score.least_wanted, score.mean(), score.mean_wanted,
                         score.met() ? "ok" : "MISSED");
  }
  if (rank == 0) fmt::print("{}\n", table);
  return allreduce.met() && alltoall.met();
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const bool met = compare_all();
  MPI_Finalize();
  return met ? 0 : 1;
}
