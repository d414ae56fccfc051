#include "fabricprobe/mpi/launch.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "coll/stored_schedule.hpp"
#include "fabricprobe/measure/roster.hpp"
#include "fabricprobe/mpi/channel.hpp"
#include "fabricprobe/mpi/relay.hpp"
#include "fabricprobe/mpi/rig.hpp"
#include "fabricprobe/system/this_rank.hpp"

namespace fabricprobe {
namespace {

using Director = std::function<ExitStatus(Cluster&)>;

/// What this rank is doing, for the deadman's thread to read.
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
class Process {
 public:
  Process(const LaunchOptions& options, Deadman& deadman, Activity& activity)
      : options_(options),
        activity_(activity),
        sentinel_(options.timeout, deadman, options.on_hang),
        channel_(sentinel_) {}

  ExitStatus run(const Director& direct) {
    const bool crowded = introduce();
    Rig rig(host_, {.timeout = options_.timeout, .sleep = crowded, .observer = &sentinel_});
    std::jthread director;
    if (relay_) director = std::jthread([&] { relay_->finish(direct_safely(direct)); });

    for (;;) {
      std::optional<Relay::Errand> errand = next_errand();
      auto command = decode<Command>(channel_.broadcast(errand ? encode(errand->command) : Bytes()));
      if (const auto* status = std::get_if<ExitStatus>(&command)) return *status;
      if (auto* trial = std::get_if<Trial>(&command))
        receive_schedule(*trial, errand ? errand->parts : Relay::Parts());
      std::vector<Bytes> replies = channel_.gather(obey(command, rig));
      if (errand) errand->replies.set_value(std::move(replies));
    }
  }

 private:
  /// Returns whether ranks outnumber cores anywhere.
  bool introduce() {
    const RankInfo self = describe_this_rank();
    host_ = self.host;
    std::vector<std::string> only_mine(channel_.size());
    only_mine[channel_.rank()] = host_;
    sentinel_.set_hosts(only_mine);

    Welcome welcome;
    std::vector<RankInfo> ranks;
    for (const Bytes& message : channel_.gather(encode(self))) {
      welcome.hosts.push_back(ranks.emplace_back(decode<RankInfo>(message)).host);
    }
    welcome.crowded = find_crowding(ranks).has_value();
    if (channel_.is_root()) relay_.emplace(std::move(ranks));
    welcome = decode<Welcome>(channel_.broadcast(encode(welcome)));
    sentinel_.set_hosts(std::move(welcome.hosts));
    return welcome.crowded;
  }

  ExitStatus direct_safely(const Director& direct) {
    try {
      return direct(relay_.value());
    } catch (const std::exception& error) {
      options_.notify(error.what());
      return exit_status_of(error);
    }
  }

  std::optional<Relay::Errand> next_errand() {
    std::optional<Relay::Errand> errand;
    for (const auto since = Sentinel::Clock::now(); relay_ && !errand;
         errand = relay_->take(coll::Seconds(0.005))) {
      sentinel_.keep_watch(since);
    }
    return errand;
  }

  void receive_schedule(Trial& trial, const Relay::Parts& parts) {
    const std::vector<std::int32_t> part = channel_.scatter(parts);
    const coll::Rank rank(std::ranges::find(trial.members, channel_.rank()) - trial.members.begin());
    if (!part.empty()) trial.schedule = coll::unpack_part(part, rank);
  }

  Bytes carry_out(const Command& command, Rig& rig) {
    if (const auto* trial = std::get_if<Trial>(&command)) {
      begin(trial->label, /*blocking=*/is_control(trial->algorithm));
      return encode(rig.run(*trial));
    }
    if (const auto* probe = std::get_if<Probe>(&command)) {
      begin(probe->label);
      return encode(rig.run(*probe));
    }
    // A driver may take seconds to answer, and the watchdog's calls wait meanwhile.
    if (const auto* equipment = std::get_if<Equipment>(&command)) return encode(rig.equip(*equipment));
    const auto& survey = std::get<Survey>(command);
    const bool asked = std::ranges::count(survey.ranks, channel_.rank()) > 0;
    return asked ? encode(to_line(rig.answer(survey.topic))) : Bytes();
  }

  void begin(const std::string& label, bool blocking = false) {
    activity_.set(label);
    sentinel_.set_activity(label, blocking);
  }

  Bytes obey(const Command& command, Rig& rig) {
    try {
      return carry_out(command, rig);
    } catch (const coll::PeerError& error) {
      sentinel_.report_break(error.peer(), error.what());
    } catch (const coll::Timeout& timeout) {
      sentinel_.raise_alarm(timeout.peers().empty() ? WorldRank() : WorldRank(timeout.peers().front()));
    } catch (const std::exception& error) {
      options_.notify(fmt::format("{} (rank {}) failed in {}: {}", host_, channel_.rank(), activity_.get(),
                                  error.what()));
      MPI_Abort(MPI_COMM_WORLD, static_cast<int>(ExitStatus::failed));
      throw;
    }
  }

  const LaunchOptions& options_;
  Activity& activity_;
  Sentinel sentinel_;
  Channel channel_;
  std::optional<Relay> relay_;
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
  Deadman deadman(options.timeout + grace, [&] {
    options.on_hang({.activity = activity.get(), .timeout = options.timeout});
    std::_Exit(static_cast<int>(ExitStatus::failed));
  });

  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  deadman.kick();
  const ExitStatus status = is_stray_singleton(launcher, options.notify)
                                ? ExitStatus::bad_input
                                : Process(options, deadman, activity).run(direct);
  activity.set("shut-down");
  deadman.kick();
  MPI_Finalize();
  return status;
}

}  // namespace fabricprobe
