#include "coll/team.hpp"

#include <list>
#include <tuple>

#include "coll/algorithms/catalog.hpp"
#include "coll/executor/plan.hpp"
#include "coll/shared/window.hpp"
#include "coll/transport/mpi.hpp"

namespace coll {
namespace {

std::vector<int> gather_numbers(MPI_Comm comm, int ranks, int own) {
  std::vector<int> all(ranks);
  check_mpi(MPI_Allgather(&own, 1, MPI_INT, all.data(), 1, MPI_INT, comm));
  return all;
}

}  // namespace

class Team::Engine {
 public:
  Engine(MPI_Comm comm, const TeamOptions& options)
      : options_(options),
        patience_{.timeout = Seconds(options.timeout_seconds)},
        transport_(comm),
        group_(transport_),
        locality_{group_.size(), shared_memory_domains(comm),
                  gather_numbers(comm, group_.size(), options.leaf),
                  gather_numbers(comm, group_.size(), options.port)},
        window_(SharedWindow::open(comm, patience_)) {}

  void run(const Operation& operation, std::string TeamOptions::* algorithm, const void* from, void* to) {
    const bool automatic = options_.*algorithm == std::string_view("auto");
    const std::span input(static_cast<const std::byte*>(from), operation.input_bytes(locality_.ranks));
    const std::span output(static_cast<std::byte*>(to), operation.output_bytes(locality_.ranks));
    check_overlap(input, output);
    if (automatic && window_) return window_->run(operation, input.data(), output.data());

    const Call call{operation, from, to};
    const auto known = std::ranges::find(plans_, call, &Bound::first);
    if (known != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, known);
    } else {
      const std::string name = automatic ? choose_algorithm(operation, locality_) : options_.*algorithm;
      plans_.emplace_front(call, Plan(*make_schedule(operation.collective, name, locality_), operation,
                                      group_, input, output, {.patience = patience_}));
      if (plans_.size() > most_plans) plans_.pop_back();
    }
    plans_.front().second.run();
  }

 private:
  static constexpr std::size_t most_plans = 16;

  using Call = std::tuple<Operation, const void*, void*>;
  using Bound = std::pair<Call, Plan>;

  TeamOptions options_;
  Patience patience_;
  MpiTransport transport_;
  Group group_;
  Locality locality_;
  std::unique_ptr<SharedWindow> window_;
  std::list<Bound> plans_;  ///< The most recently used first.
};

Team::Team(MPI_Comm comm, const TeamOptions& options) : engine_(std::make_unique<Engine>(comm, options)) {}

Team::~Team() = default;

void Team::allreduce(const void* input, void* output, std::size_t count, Datatype type, ReduceOp op) {
  engine_->run({Collective::allreduce, count, type, op}, &TeamOptions::allreduce, input, output);
}

void Team::alltoall(const void* input, void* output, std::size_t count, Datatype type) {
  engine_->run({Collective::alltoall, count, type}, &TeamOptions::alltoall, input, output);
}

}  // namespace coll
