#include "coll/team.hpp"

#include <list>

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
      : algorithms_{options.allreduce, options.alltoall},
        patience_{.timeout = Seconds(options.timeout_seconds)},
        transport_(comm),
        group_(transport_),
        locality_{group_.size(), shared_memory_domains(comm),
                  gather_numbers(comm, group_.size(), options.leaf),
                  gather_numbers(comm, group_.size(), options.port)},
        window_(SharedWindow::open(comm, patience_)) {
    for (const Collective collective : {Collective::allreduce, Collective::alltoall}) {
      automatic_.at(static_cast<std::size_t>(collective)) = algorithm(collective) == "auto";
    }
  }

  void run(const Operation& operation, const std::byte* input, std::byte* output) {
    const bool automatic = automatic_.at(static_cast<std::size_t>(operation.collective));
    const std::size_t bytes = operation.buffer_bytes(locality_.ranks);
    check_buffers({input, bytes}, {output, bytes}, bytes);
    if (automatic && window_) return window_->run(operation, input, output);

    const auto known = std::ranges::find_if(plans_, [&](const Bound& bound) {
      return bound.operation == operation && bound.input == input && bound.output == output;
    });
    if (known != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, known);
    } else {
      const std::string name =
          automatic ? choose_algorithm(operation, locality_) : algorithm(operation.collective);
      plans_.push_front({operation, input, output,
                         Plan(*make_schedule(operation.collective, name, locality_), operation, group_,
                              {input, bytes}, {output, bytes}, {.patience = patience_})});
      if (plans_.size() > most_plans) plans_.pop_back();
    }
    plans_.front().plan.run();
  }

 private:
  static constexpr std::size_t most_plans = 16;

  struct Bound {
    Operation operation;
    const std::byte* input;
    std::byte* output;
    Plan plan;
  };

  [[nodiscard]] const std::string& algorithm(Collective collective) const {
    return algorithms_.at(static_cast<std::size_t>(collective));
  }

  std::array<std::string, 2> algorithms_;  ///< By collective.
  std::array<bool, 2> automatic_{};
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
  engine_->run({Collective::allreduce, count, type, op}, static_cast<const std::byte*>(input),
               static_cast<std::byte*>(output));
}

void Team::alltoall(const void* input, void* output, std::size_t count, Datatype type) {
  engine_->run({Collective::alltoall, count, type}, static_cast<const std::byte*>(input),
               static_cast<std::byte*>(output));
}

}  // namespace coll
