#include "fabricprobe/mpi/binder.hpp"

#include "coll/shared/window.hpp"
#include "coll/transport/mpi.hpp"
#include "coll/transport/mpi_native.hpp"
#include "fabricprobe/base/error.hpp"

namespace fabricprobe {
namespace {

struct BoundMpi {
  coll::Communicator comm;
  coll::NativeCollective collective;
  coll::Buffer input;  ///< With `output`, the host's copies of a GPU's buffers.
  coll::Buffer output;

  explicit BoundMpi(const Trial& trial)
      : comm(coll::Communicator::subset(MPI_COMM_WORLD, trial.members)),
        collective(comm.get(), trial.operation) {}
};

Runner bind_window(const Trial& trial, std::span<const std::byte> input, std::span<std::byte> output,
                   const coll::Patience& patience) {
  std::shared_ptr window =
      coll::SharedWindow::open(coll::Communicator::subset(MPI_COMM_WORLD, trial.members).get(), patience);
  if (!window)
    throw RunError(
        "MPI says that the ranks of this host share no memory, so --algo auto cannot run on it alone");
  return [window = std::move(window), &trial, input, output] {
    try {
      window->run(trial.operation, input.data(), output.data());
    } catch (const coll::Timeout& timeout) {
      throw coll::Timeout(timeout.what(), {+trial.members.at(timeout.peers().at(0))});
    }
  };
}

}  // namespace

void ControlBinder::announce(const Trial& trial) {
  std::erase_if(nccl_teams_,
                [&](const auto& team) { return std::ssize(team.first) != trial.own_ranks() / trial.groups; });
}

Runner ControlBinder::bind(const Trial& trial, std::span<const std::byte> input,
                           std::span<std::byte> output) {
  if (trial.algorithm == native_algorithm) return bind_mpi(trial, input, output);
  if (trial.algorithm == shared_window_algorithm) return bind_window(trial, input, output, patience_);
  if (trial.algorithm != nccl_algorithm) return {};

  std::unique_ptr<coll::NcclTeam>& team = nccl_teams_[trial.members];
  if (!team) team = coll::open_nccl(coll::Group(*transport_, trial.members), *gpu_, patience_);
  return [&team = *team, &trial, input, output] { team.run(trial.operation, input.data(), output.data()); };
}

Runner ControlBinder::bind_mpi(const Trial& trial, std::span<const std::byte> input,
                               std::span<std::byte> output) const {
  const auto native = std::make_shared<BoundMpi>(trial);
  if (gpu_ == nullptr || device_plan_->mpi_takes_gpu_memory(trial.operation))
    return [native, input, output] { native->collective.run(input.data(), output.data()); };

  // In place, the two lie in the host's one buffer as they do in the GPU's.
  const int rank = native->comm.rank();
  const int ranks = native->comm.size();
  native->output =
      gpu_->allocate_pinned(trial.in_place ? trial.operation.buffer_bytes(ranks) : output.size());
  if (!trial.in_place) native->input = gpu_->allocate_pinned(input.size());
  const std::span source =
      trial.in_place ? native->output.bytes().subspan(trial.operation.input_offset(rank, ranks), input.size())
                     : native->input.bytes();
  std::byte* target =
      native->output.data() + (trial.in_place ? trial.operation.output_offset(rank, ranks) : 0);
  return [native, gpu = gpu_, source, target, input, output] {
    gpu->copy(source, input.data());
    native->collective.run(source.data(), target);
    gpu->copy(output, target);
  };
}

}  // namespace fabricprobe
