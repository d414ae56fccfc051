#include "fabricprobe/mpi/wire_stack.hpp"

#include "coll/cuda/cuda.hpp"
#include "coll/transport/staged.hpp"
#include "coll/transport/striped.hpp"
#include "coll/verbs/verbs.hpp"

namespace fabricprobe {

WireStack::WireStack(const DevicePlan::Choice& choice, const DevicePlan& plan, coll::Transport& mpi,
                     coll::Seconds timeout)
    : introducer(&mpi) {
  const ConnectionSettings& settings = plan.connections;
  if (!choice.adapter.empty()) {
    std::vector<std::unique_ptr<coll::Transport>> wires(plan.queue_pairs);
    for (auto& own : wires) {
      own = coll::open_verbs(mpi, {.device = choice.adapter,
                                   .port = choice.port,
                                   .gid_index = settings.gid_index,
                                   .service_level = settings.service_level.value_or(0),
                                   .traffic_class = settings.traffic_class.value_or(0),
                                   .timeout = timeout,
                                   .pkey = settings.pkey,
                                   .adaptive = settings.paths != Paths::fixed});
    }
    verbs = coll::stripe(std::move(wires));
  }
  if (choice.gpu) {
    gpu = coll::open_gpu(*choice.gpu);
    staged = coll::stage_through_host(wire(), *gpu, {.direct = plan.direct});
  }
}

bool WireStack::adapter_reaches_gpu() const {
  const coll::Buffer sample = gpu->allocate(std::size_t{64} << 10U);
  try {
    return verbs->register_memory(sample.bytes(), *gpu) != nullptr;
  } catch (const coll::TransportError&) {
    return false;
  }
}

}  // namespace fabricprobe
