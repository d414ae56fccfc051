#include "fabricprobe/mpi/binder.hpp"

#include "coll/shared/window.hpp"
#include "coll/transport/mpi.hpp"
#include "coll/transport/mpi_native.hpp"
#include "fabricprobe/error.hpp"

namespace fabricprobe {
namespace {

struct Native {
  coll::Communicator comm;
  coll::NativeCollective collective;

  explicit Native(const Trial& trial)
      : comm(coll::Communicator::subset(MPI_COMM_WORLD, trial.members)),
        collective(comm.get(), trial.operation) {}
};

}  // namespace

Runner bind_through_mpi(const Trial& trial, std::span<const std::byte> input, std::span<std::byte> output,
                        const coll::Patience& patience) {
  if (trial.algorithm == native_algorithm) {
    return [native = std::make_shared<Native>(trial), input, output] {
      native->collective.run(input.data(), output.data());
    };
  }
  if (trial.algorithm != shared_window_algorithm) return {};

  std::shared_ptr window =
      coll::SharedWindow::open(coll::Communicator::subset(MPI_COMM_WORLD, trial.members).get(), patience);
  if (!window)
    throw RunError(
        "MPI says that the ranks of this host share no memory, so --algo auto cannot run on it alone");
  return [window = std::move(window), &trial, input, output] {
    try {
      window->run(trial.operation, input.data(), output.data());
    } catch (const coll::Timeout& timeout) {
      throw coll::Timeout(timeout.what(), {trial.members.at(timeout.peers().at(0))});
    }
  };
}

}  // namespace fabricprobe
