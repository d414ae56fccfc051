#include "fabricprobe/mpi/rank_devices.hpp"

#include <dlfcn.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "coll/cuda/cuda.hpp"
#include "coll/cuda/nccl.hpp"
#include "coll/verbs/verbs.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/process.hpp"
#include "fabricprobe/inventory/counters.hpp"
#include "fabricprobe/inventory/inventory.hpp"
#include "fabricprobe/job/bench.hpp"
#include "fabricprobe/mpi/binder.hpp"
#include "fabricprobe/mpi/channel.hpp"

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

std::string sysfs_root() {
  return environment("FABRICPROBE_SYSFS");
}

/// MPI promises only 15 bits, but every library has at least 19. Those keep the rails' messages apart.
int tag_for_rail(int tag, int rail) {
  constexpr int rails = 15;
  constexpr int promised = 32768;
  return tag + (promised * (1 + (rail % rails)));
}

}  // namespace

/// Each member stands on those above it.
struct RankDevices::Assembly {
  DevicePlan device_plan;
  WireStack stack;
  ControlBinder binder;
  Bench bench;

  Assembly(DevicePlan wanted, coll::Transport& mpi, const coll::Patience& patience)
      : device_plan(std::move(wanted)),
        stack(device_plan.choices.at(mpi.self()), device_plan, mpi, patience.timeout),
        binder(stack.wire(), stack.gpu.get(), device_plan, patience),
        bench(stack.top(), stack.memory(), patience, std::bind_front(&ControlBinder::bind, &binder)) {}
};

RankDevices::RankDevices(std::string host, const coll::Patience& patience)
    : host_(std::move(host)), patience_(patience), listener_(patience.observer) {
  open_devices({.choices = std::vector<DevicePlan::Choice>(mpi_.size())});
}

RankDevices::~RankDevices() = default;

/// Past the limit this rank falls silent, so its stall timer ends it.
template <typename Result>
Result RankDevices::await(std::future<Result> result, coll::Seconds limit) {
  const auto start = std::chrono::steady_clock::now();
  try {
    while (result.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout &&
           std::chrono::steady_clock::now() - start < limit) {
      const std::scoped_lock lock(mpi_mutex_);
      if (listener_ != nullptr) listener_->waiting({}, std::chrono::steady_clock::now());
    }
    return result.get();
  } catch (...) {
    rails_.clear();  // No thread may be left that calls MPI.
    throw;
  }
}

const HostInventory& RankDevices::inventory() {
  if (!inventory_) inventory_.emplace(read_inventory({.sysfs = sysfs_root()})).host = host_;
  return *inventory_;
}

SurveyAnswer RankDevices::answer(const Survey& survey) {
  using Topic = Survey::Topic;
  if (survey.topic == Topic::work)
    return {.work = assembly().bench.time_work(survey.sizes, survey.operation)};
  if (survey.topic == Topic::gpus) {
    try {
      // A driver that is not in persistence mode takes many seconds to start.
      return {.gpus = await(std::async(std::launch::async, coll::list_gpus), patience_.for_setup().timeout)};
    } catch (const std::runtime_error& error) {
      return {.refusal = error.what()};
    }
  }
  if (survey.topic == Topic::counters) return {.counters = read_counters(inventory(), sysfs_root())};
  if (survey.topic == Topic::traffic)
    return {.bytes_sent = TrafficMeter(inventory(), "", sysfs_root()).read_rdma(TrafficMeter::out)};
  SurveyAnswer answer{.inventory = inventory()};
  if (!answer.inventory.adapters.empty()) answer.openable = coll::list_verbs_devices();
  return answer;
}

std::vector<RailStatus> RankDevices::open_rails(const DevicePlan& device_plan) {
  if (device_plan.rails.empty()) return {};
  const std::vector<DevicePlan::Rail>& own = device_plan.rails.at(mpi_.self());
  std::vector<std::future<RailStatus>> opening;
  for (const DevicePlan::Rail& rail : own) {
    TrafficMeter meter(inventory(), fmt::format("{}:{}", rail.choice.adapter, rail.choice.port),
                       sysfs_root());
    RailWorker& worker = rails_.try_emplace(rail.number, mpi_mutex_).first->second;
    opening.push_back(worker.open(rail, device_plan, std::move(meter), patience_));
  }
  std::vector<RailStatus> statuses;
  for (auto& status : opening) statuses.push_back(await(std::move(status), patience_.for_setup().timeout));
  return statuses;
}

DeviceStatus RankDevices::open_devices(const DevicePlan& device_plan) {
  rails_.clear();
  // Spoilt buffers are never freed, since that would let others have their memory.
  std::exchange(spoilt_, false) ? static_cast<void>(assembly_.release()) : assembly_.reset();
  DeviceStatus status;
  try {
    // The first use of a GPU makes its context, which may take long. This thread then finds it ready.
    if (const std::optional<int> gpu = device_plan.choices.at(mpi_.self()).gpu)
      await(std::async(std::launch::async, [gpu] { coll::open_gpu(*gpu); }), patience_.for_setup().timeout);
    assembly_ = std::make_unique<Assembly>(device_plan, mpi_, patience_);
    const WireStack& stack = assembly_->stack;
    if (stack.verbs) {
      // Each connection locks the buffers anew.
      if (const auto bytes = lockable_bytes()) status.lockable_bytes = *bytes / device_plan.queue_pairs;
      status.most_connections = stack.verbs->most_connections();
    }
    if (stack.gpu) {
      status.gpu_bytes = stack.gpu->free_bytes();
      status.mpi_reaches_gpu = mpi_reaches_gpu();
      status.wire_reaches_gpu = stack.verbs ? stack.adapter_reaches_gpu() : status.mpi_reaches_gpu;
      if (device_plan.nccl) status.nccl_version = coll::nccl_version();
    }
    status.rails = open_rails(device_plan);
    if (!status.rails.empty() && !patience_.sleep) status.cores = allowed_cores();
  } catch (const Regroup&) {
    throw;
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
  if (is_control(trial.algorithm)) assembly().binder.announce(trial);
  if (std::ranges::find(trial.members, mpi_.self()) == trial.members.end()) return {};
  spoilt_ = true;
  TrialResult result = assembly().bench.run(trial);
  spoilt_ = false;
  return result;
}

RailReplies RankDevices::run(const Probe& probe, int tag) {
  std::map<int, Probe> by_rail;
  for (const Probe::Pair& pair : probe.pairs)
    by_rail.try_emplace(pair.rail, probe).first->second.pairs.clear();
  for (const Probe::Pair& pair : probe.pairs) by_rail.at(pair.rail).pairs.push_back(pair);

  RailReplies replies;
  if (by_rail.contains(own_transport)) {
    mpi_.set_tag(tag);
    std::optional<TrafficMeter> meter;
    if (probe.seconds > 0) meter.emplace(inventory(), "", sysfs_root());
    spoilt_ = probe.bytes > 0 && !assembly().stack.verbs;
    replies[own_transport] = assembly().bench.run(probe, meter ? &*meter : nullptr);
    spoilt_ &= replies[own_transport].gave_up;
    return replies;
  }
  std::map<int, std::future<ProbeReply>> running;
  for (auto& [rail, own] : by_rail) {
    if (!rails_.contains(rail)) throw RunError("its devices could not be opened again");
    running[rail] = rails_.at(rail).run(std::move(own), tag_for_rail(tag, rail));
  }
  // Each rail keeps its own deadline.
  for (auto& [rail, reply] : running) replies[rail] = await(std::move(reply), coll::Seconds(HUGE_VAL));
  return replies;
}

Unheard RankDevices::run(const Greetings& greetings, int tag) {
  const WorldRank self = mpi_.self();
  const Probe own = greetings.part_of(self);
  const RailReplies replies = run(own, tag);
  Unheard unheard;
  std::map<int, std::size_t> taken;
  for (const Probe::Pair& pair : own.pairs) {
    const ProbeReply& reply = replies.at(pair.rail);
    unheard.gave_up |= reply.gave_up;
    if (pair.to == self && !reply.received.at(taken[pair.rail]++).timed()) unheard.pairs.push_back(pair);
  }
  return unheard;
}

void RankDevices::start_afresh() {
  rails_.clear();
  mpi_.abandon();
  if (!assembly_) return;
  assembly_->bench.abandon();
  // The ranks are gathering again, which must not be interrupted by another muster.
  coll::WaitObserver* observer = std::exchange(listener_, nullptr);
  open_devices(DevicePlan(assembly_->device_plan));
  listener_ = observer;
}

}  // namespace fabricprobe
