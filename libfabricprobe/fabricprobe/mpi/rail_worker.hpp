#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "fabricprobe/job/bench.hpp"
#include "fabricprobe/mpi/wire_stack.hpp"

namespace fabricprobe {

/// Probes through one adapter, from a thread of its own. The thread and its memory are on the adapter's NUMA
/// node, so that no rail's data has to cross between the sockets.
class RailWorker {
 public:
  /// Adapters tell each other their addresses through MPI, which only the holder of `mpi_mutex` may call.
  explicit RailWorker(std::mutex& mpi_mutex);
  RailWorker(const RailWorker&) = delete;
  RailWorker& operator=(const RailWorker&) = delete;
  ~RailWorker();

  // Each of these begins some work, which must be over before the next call.
  std::future<RailStatus> open(const DevicePlan::Rail& rail, const DevicePlan& plan, TrafficMeter meter,
                               const coll::Patience& patience);
  /// The probe has only this rank's pairs on this rail. `tag` is for what goes through MPI.
  std::future<ProbeReply> run(Probe probe, int tag);

 private:
  class Introducer;

  template <typename Work>
  auto post(Work work) -> std::future<decltype(work())>;
  void serve(const std::stop_token& stop);

  std::unique_ptr<Introducer> introducer_;
  std::optional<WireStack> stack_;
  std::optional<TrafficMeter> meter_;
  std::optional<Bench> bench_;

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::function<void()> work_;
  std::jthread thread_;
};

}  // namespace fabricprobe
