#include "fabricprobe/mpi/launch.hpp"

#include <algorithm>
#include <cstdlib>

#include "coll/stored_schedule.hpp"
#include "fabricprobe/job/rank_map.hpp"
#include "fabricprobe/mpi/channel.hpp"
#include "fabricprobe/mpi/mpi_cluster.hpp"
#include "fabricprobe/mpi/rank_devices.hpp"

namespace fabricprobe {
namespace {

using Director = std::function<ExitStatus(Cluster&)>;

/// What this rank is doing, for the stall timer's thread to read.
class Activity {
 public:
  void set(std::string text) {
    const std::scoped_lock lock(mutex_);
    text_ = std::move(text);
  }
  std::string get() {
    const std::scoped_lock lock(mutex_);
    return text_;
  }

 private:
  std::mutex mutex_;
  std::string text_ = start_up;
};

/// One rank between MPI_Init and MPI_Finalize.
class RankLoop {
 public:
  RankLoop(const LaunchOptions& options, StallTimer& stall_timer, Activity& activity)
      : options_(options),
        activity_(activity),
        watchdog_(options.timeout, stall_timer, options.on_hang),
        channel_(watchdog_) {}

  ExitStatus run(const Director& direct) {
    const bool crowded = introduce();
    RankDevices devices(host_, {.timeout = options_.timeout, .sleep = crowded, .observer = &watchdog_});
    std::jthread director;
    if (cluster_) director = std::jthread([&] { cluster_->finish(direct_safely(direct)); });

    for (;;) {
      std::optional<MpiCluster::Task> task = next_task();
      auto command = decode<Command>(channel_.broadcast(task ? encode(task->command) : Bytes()));
      if (const auto* status = std::get_if<ExitStatus>(&command)) return *status;
      if (auto* trial = std::get_if<Trial>(&command))
        receive_schedule(*trial, task ? task->parts : MpiCluster::Parts());
      std::vector<Bytes> replies = channel_.gather(obey(command, devices));
      if (task) task->replies.set_value(std::move(replies));
    }
  }

 private:
  /// Returns whether ranks outnumber cores anywhere.
  bool introduce() {
    const RankInfo self = describe_this_rank();
    host_ = self.host;
    std::vector<std::string> only_mine(channel_.size());
    only_mine[channel_.rank()] = host_;
    watchdog_.set_hosts(only_mine);

    Welcome welcome;
    std::vector<RankInfo> ranks;
    for (const Bytes& message : channel_.gather(encode(self))) {
      welcome.hosts.push_back(ranks.emplace_back(decode<RankInfo>(message)).host);
    }
    welcome.crowded = find_crowding(ranks).has_value();
    if (channel_.is_root()) cluster_.emplace(std::move(ranks));
    welcome = decode<Welcome>(channel_.broadcast(encode(welcome)));
    watchdog_.set_hosts(std::move(welcome.hosts));
    return welcome.crowded;
  }

  ExitStatus direct_safely(const Director& direct) {
    try {
      return direct(cluster_.value());
    } catch (const std::exception& error) {
      options_.notify(error.what());
      return exit_status_of(error);
    }
  }

  std::optional<MpiCluster::Task> next_task() {
    std::optional<MpiCluster::Task> task;
    for (const auto since = Watchdog::Clock::now(); cluster_ && !task;
         task = cluster_->take(coll::Seconds(0.005))) {
      watchdog_.keep_watch(since);
    }
    return task;
  }

  void receive_schedule(Trial& trial, const MpiCluster::Parts& parts) {
    const std::vector<std::int32_t> part = channel_.scatter(parts);
    const coll::Rank rank(std::ranges::find(trial.members, channel_.rank()) - trial.members.begin());
    if (!part.empty()) trial.schedule = coll::unpack_part(part, rank);
  }

  Bytes carry_out(const Command& command, RankDevices& devices) {
    if (const auto* trial = std::get_if<Trial>(&command)) {
      begin(trial->label, /*blocking=*/is_control(trial->algorithm));
      return encode(devices.run(*trial));
    }
    if (const auto* probe = std::get_if<Probe>(&command)) {
      begin(probe->label);
      return encode(devices.run(*probe));
    }
    // A driver may take seconds to answer, and the watchdog's calls wait meanwhile.
    if (const auto* device_plan = std::get_if<DevicePlan>(&command))
      return encode(devices.open_devices(*device_plan));
    const auto& survey = std::get<Survey>(command);
    const bool asked = std::ranges::count(survey.ranks, channel_.rank()) > 0;
    return asked ? encode(devices.answer(survey.topic)) : Bytes();
  }

  void begin(const std::string& label, bool blocking = false) {
    activity_.set(label);
    watchdog_.set_activity(label, blocking);
  }

  Bytes obey(const Command& command, RankDevices& devices) {
    try {
      return carry_out(command, devices);
    } catch (const coll::PeerError& error) {
      watchdog_.report_break(error.peer(), error.what());
    } catch (const coll::Timeout& timeout) {
      watchdog_.raise_alarm(timeout.peers().empty() ? WorldRank() : WorldRank(timeout.peers().front()));
    } catch (const std::exception& error) {
      options_.notify(fmt::format("{} (rank {}) failed in {}: {}", host_, channel_.rank(), activity_.get(),
                                  error.what()));
      watchdog_.abort_launch();
    }
  }

  const LaunchOptions& options_;
  Activity& activity_;
  Watchdog watchdog_;
  Channel channel_;
  std::optional<MpiCluster> cluster_;
  std::string host_;
};

/// A launcher that this MPI library cannot talk to starts many jobs of one rank each.
bool is_stray_singleton(const LauncherView& launcher, const Notify& notify) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size > 1 || launcher.size == 1) return false;
  if (launcher.rank == 0) {
    notify(
        fmt::format("the launcher started {} ranks, but MPI sees each as a singleton. Use the mpirun of the "
                    "MPI library that this "
                    "was built with, or srun --mpi=pmix",
                    launcher.size));
  }
  return true;
}

}  // namespace

ExitStatus run_launch(const LaunchOptions& options, const Director& direct) {
  const LauncherView launcher = launcher_view().value_or(LauncherView{});
  Activity activity;
  // Later than a timeout that can be explained, and on rank 0 first, so that it is usually said once.
  const coll::Seconds grace(launcher.rank == 0 ? 4 : 6 + std::min(launcher.rank - 1, 1));
  StallTimer stall_timer(options.timeout + grace, [&] {
    options.on_hang({.activity = activity.get(), .timeout = options.timeout});
    std::_Exit(static_cast<int>(ExitStatus::failed));
  });

  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  stall_timer.kick();
  const ExitStatus status = is_stray_singleton(launcher, options.notify)
                                ? ExitStatus::bad_input
                                : RankLoop(options, stall_timer, activity).run(direct);
  activity.set("shut-down");
  stall_timer.kick();
  MPI_Finalize();
  return status;
}

}  // namespace fabricprobe
