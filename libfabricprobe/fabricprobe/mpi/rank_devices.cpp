#include "fabricprobe/mpi/rank_devices.hpp"

#include <dlfcn.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "coll/cuda/cuda.hpp"
#include "coll/cuda/nccl.hpp"
#include "coll/transport/staged.hpp"
#include "coll/transport/striped.hpp"
#include "coll/verbs/verbs.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/process.hpp"
#include "fabricprobe/inventory/counters.hpp"
#include "fabricprobe/inventory/inventory.hpp"
#include "fabricprobe/job/bench.hpp"
#include "fabricprobe/mpi/binder.hpp"

namespace fabricprobe {
namespace {

/// The MPI standard has no such question. Open MPI and MPICH share this extension.
bool mpi_reaches_gpu() {
#ifndef OPEN_MPI
  // Before MPI 4, MPICH's aborts where it has no support for GPUs. Cray's has a switch.
  int version = 0;
  int subversion = 0;
  MPI_Get_version(&version, &subversion);
  if (version < 4) return environment("MPICH_GPU_SUPPORT_ENABLED") == "1";
#endif
  auto* query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  return query != nullptr && query() == 1;
}

/// It does where the drivers have DMA-BUF, or the nvidia-peermem module is loaded.
bool adapter_reaches_gpu(coll::Transport& verbs, const coll::Device& gpu) {
  const coll::Buffer sample = gpu.allocate(std::size_t{64} << 10U);
  try {
    return verbs.register_memory(sample.bytes(), gpu) != nullptr;
  } catch (const coll::TransportError&) {
    return false;
  }
}

/// Root has this capability, except in most containers.
bool may_lock_any_amount() {
  __user_cap_header_struct self{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &self, sets.data()) == 0 && (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
}

std::optional<std::size_t> lockable_bytes() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY || may_lock_any_amount() ? std::nullopt
                                                                  : std::optional(limit.rlim_cur);
}

}  // namespace

/// Each member stands on those above it.
struct RankDevices::Assembly {
  DevicePlan device_plan;
  std::unique_ptr<coll::Device> gpu;
  std::unique_ptr<coll::Transport> verbs;
  std::unique_ptr<coll::Transport> staged;
  std::optional<ControlBinder> binder;
  std::optional<Bench> bench;

  Assembly(DevicePlan wanted, coll::Transport& mpi, const coll::Patience& patience)
      : device_plan(std::move(wanted)) {
    const DevicePlan::Choice& choice = device_plan.choices.at(mpi.self());
    const ConnectionSettings& settings = device_plan.connections;
    if (!choice.adapter.empty()) {
      std::vector<std::unique_ptr<coll::Transport>> wires(device_plan.queue_pairs);
      for (auto& own : wires) {
        own = coll::open_verbs(mpi, {.device = choice.adapter,
                                     .port = choice.port,
                                     .gid_index = settings.gid_index,
                                     .service_level = settings.service_level,
                                     .traffic_class = settings.traffic_class,
                                     .timeout = patience.timeout,
                                     .pkey = settings.pkey,
                                     .adaptive = settings.paths != Paths::fixed});
      }
      verbs = coll::stripe(std::move(wires));
    }
    coll::Transport& wire = verbs ? *verbs : mpi;
    if (choice.gpu) {
      gpu = coll::open_gpu(*choice.gpu);
      staged = coll::stage_through_host(wire, *gpu, {.direct = device_plan.direct});
    }
    binder.emplace(wire, gpu.get(), device_plan, patience);
    bench.emplace(staged ? *staged : wire, gpu ? *gpu : coll::host_memory(), patience,
                  std::bind_front(&ControlBinder::bind, &*binder));
  }
};

RankDevices::RankDevices(std::string host, const coll::Patience& patience)
    : host_(std::move(host)), patience_(patience) {
  open_devices({.choices = std::vector<DevicePlan::Choice>(mpi_.size())});
}

RankDevices::~RankDevices() = default;

SurveyAnswer RankDevices::answer(const Survey& survey) {
  using Topic = Survey::Topic;
  if (survey.topic == Topic::work)
    return {.work = assembly().bench->time_work(survey.sizes, survey.operation)};
  if (survey.topic == Topic::gpus) {
    try {
      return {.gpus = coll::list_gpus()};
    } catch (const std::runtime_error& error) {
      return {.refusal = error.what()};
    }
  }
  const std::string sysfs = environment("FABRICPROBE_SYSFS");
  if (!inventory_) inventory_.emplace(read_inventory({.sysfs = sysfs})).host = host_;
  if (survey.topic == Topic::counters) return {.counters = read_counters(*inventory_, sysfs)};
  if (survey.topic == Topic::traffic) return {.bytes_sent = read_bytes_sent(*inventory_, sysfs)};
  return {.inventory = *inventory_};
}

DeviceStatus RankDevices::open_devices(const DevicePlan& device_plan) {
  // Spoilt buffers are never freed, since that would let others have their memory.
  std::exchange(spoilt_, false) ? static_cast<void>(assembly_.release()) : assembly_.reset();
  DeviceStatus status;
  try {
    assembly_ = std::make_unique<Assembly>(device_plan, mpi_, patience_);
    if (assembly_->verbs) {
      // Each connection locks the buffers anew.
      if (const auto bytes = lockable_bytes()) status.lockable_bytes = *bytes / device_plan.queue_pairs;
      status.most_connections = assembly_->verbs->most_connections();
    }
    if (const auto& gpu = assembly_->gpu) {
      status.gpu_bytes = gpu->free_bytes();
      status.mpi_reaches_gpu = mpi_reaches_gpu();
      status.wire_reaches_gpu =
          assembly_->verbs ? adapter_reaches_gpu(*assembly_->verbs, *gpu) : status.mpi_reaches_gpu;
      if (device_plan.nccl) status.nccl_version = coll::nccl_version();
    }
  } catch (const std::exception& error) {
    status.refusal = error.what();
  }
  return status;
}

RankDevices::Assembly& RankDevices::assembly() const {
  if (!assembly_) throw RunError("its devices could not be opened again");
  return *assembly_;
}

TrialResult RankDevices::run(const Trial& trial, int tag) {
  mpi_.set_tag(tag);
  if (is_control(trial.algorithm)) assembly().binder->announce(trial);
  if (std::ranges::find(trial.members, mpi_.self()) == trial.members.end()) return {};
  spoilt_ = true;
  TrialResult result = assembly().bench->run(trial);
  spoilt_ = false;
  return result;
}

ProbeReply RankDevices::run(const Probe& probe, int tag) {
  mpi_.set_tag(tag);
  spoilt_ = probe.bytes > 0 && !assembly().verbs;
  ProbeReply reply = assembly().bench->run(probe);
  spoilt_ &= reply.gave_up;
  return reply;
}

void RankDevices::start_afresh() {
  mpi_.abandon();
  if (!assembly_) return;
  assembly_->bench->abandon();
  open_devices(DevicePlan(assembly_->device_plan));
}

}  // namespace fabricprobe
