#include "fabricprobe/mpi/launch.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "coll/stored_schedule.hpp"
#include "fabricprobe/job/rank_map.hpp"
#include "fabricprobe/mpi/channel.hpp"
#include "fabricprobe/mpi/mailbox.hpp"
#include "fabricprobe/mpi/mpi_cluster.hpp"
#include "fabricprobe/mpi/noticeboard.hpp"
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

[[noreturn]] void abort_launch(ExitStatus status) {
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  std::_Exit(static_cast<int>(status));
}

/// One rank between MPI_Init and MPI_Finalize.
class RankLoop {
 public:
  RankLoop(const LaunchOptions& options, const Director& direct, StallTimer& stall_timer, Activity& activity)
      : options_(options),
        direct_(direct),
        stall_timer_(stall_timer),
        activity_(activity),
        channel_(mailbox_, options.timeout, options.setup_timeout, stall_timer),
        arrival_{describe_this_rank()},
        welcome_{std::vector<std::string>(channel_.size())} {}

  ExitStatus run() {
    channel_.open();
    for (;;) {
      try {
        channel_.reply(encode(arrival_));
        if (channel_.is_root()) close_muster();
        return serve();
      } catch (const Regroup&) {
        troubled_ |= devices_.has_value();
      } catch (const std::exception& error) {
        complain(error);
      }
      if (devices_) devices_->start_afresh();
    }
  }

 private:
  void complain(const std::exception& error) {
    arrival_.fatal = dynamic_cast<const coll::TransportError*>(&error) == nullptr;
    arrival_.complaint = fmt::format("{} (rank {}){}: {}", arrival_.info.host, +channel_.rank(),
                                     arrival_.fatal ? " failed in " + activity_.get() : "", error.what());
    if (const auto* timeout = dynamic_cast<const coll::Timeout*>(&error)) arrival_.awaited = timeout->peers();
    if (const auto* broken = dynamic_cast<const coll::PeerError*>(&error))
      arrival_.awaited = {broken->peer()};
    troubled_ = true;
    channel_.begin_muster();
  }

  void take_up(const std::string& activity, std::pair<int, int> moment) {
    activity_.set(arrival_.activity = activity);
    arrival_.moment = moment;
  }

  /// Of two halves, that with the last director counts as more.
  [[nodiscard]] bool is_majority(const Parcels& present) const {
    const auto ranks = channel_.size() - welcome_.lost.size();
    const bool senior = std::ranges::count_if(welcome_.lost, [&](WorldRank lost) {
                          return lost < channel_.rank();
                        }) == channel_.rank();
    return (2 * present.size()) + (senior ? 1 : 0) > ranks;
  }

  /// Fewer than most may direct only if nobody else does. A larger island asks sooner.
  bool may_direct(const Parcels& present) {
    if (is_majority(present)) return true;
    const double absent = 1 - (static_cast<double>(present.size()) / channel_.size());
    const auto turn = Channel::Clock::now() + (absent * channel_.patience()) +
                      (devices_ ? channel_.longest_silence() / 2 : coll::Seconds());
    channel_.wait([&] { return Channel::Clock::now() > turn; });
    return claim_launch(channel_.rank());
  }

  void close_muster() {
    const Parcels present = channel_.call_roll([&](const Parcels& so_far) {
      if (is_majority(so_far)) return static_cast<void>(claim_launch(channel_.rank()));
      for (const auto& [rank, bytes] : so_far)
        post_whereabouts(WorldRank(rank), decode<Arrival>(bytes).info.host, channel_.rank());
    });
    const bool directs = may_direct(present);
    Roll roll;
    for (const WorldRank rank : coll::ids<WorldRank>(welcome_.hosts)) {
      const Arrival arrival = directs && present.contains(rank)
                                  ? decode<Arrival>(present.at(rank))
                                  : Arrival{{.host = welcome_.hosts[rank], .lost = true}};
      roll.ranks.push_back(arrival.info);
      for (const int peer : arrival.awaited) roll.awaited.push_back({WorldRank(peer), rank});
      // A rank hears only of the commands that it has a part in.
      if (arrival.moment > arrival_.moment) take_up(arrival.activity, arrival.moment);
      if (roll.complaint.empty() || (arrival.fatal && !roll.fatal))
        std::tie(roll.complaint, roll.fatal) = std::pair(arrival.complaint, arrival.fatal);
    }
    if (directs) identify_lost(roll.ranks);

    Welcome welcome{.crowded = find_crowding(roll.ranks).has_value()};
    for (const WorldRank rank : coll::ids<WorldRank>(roll.ranks)) {
      welcome.hosts.push_back(roll.ranks[rank].host);
      if (roll.ranks[rank].lost) welcome.lost.push_back(rank);
    }
    channel_.command({{everyone, encode<Command>(welcome)}});
    if (directs) hand_over(std::move(roll));
  }

  /// To the director's thread, which it starts if there is none.
  void hand_over(Roll roll) {
    if (cluster_) {
      news_ = std::move(roll);
      return;
    }
    const bool begun = activity_.get() != start_up;
    cluster_.emplace(std::move(roll.ranks),
                     begun ? std::optional(Stall(activity_.get(), roll.complaint, blocking_, roll.awaited))
                           : std::nullopt);
    director_ = std::jthread([this] { cluster_->finish(direct_safely()); });
  }

  ExitStatus direct_safely() {
    try {
      return direct_(cluster_.value());
    } catch (const std::exception& error) {
      options_.notify(error.what());
      return exit_status_of(error);
    }
  }

  ExitStatus serve() {
    for (;;) {
      Parcels parcels = channel_.await_command();
      const bool addressed = parcels.contains(channel_.rank());
      auto command = decode<Command>(parcels.at(everyone));
      if (const auto* farewell = std::get_if<Farewell>(&command)) return leave(*farewell);
      if (auto* trial = std::get_if<Trial>(&command); trial != nullptr && !parcels[channel_.rank()].empty()) {
        const coll::Rank rank(std::ranges::find(trial->members, channel_.rank()) - trial->members.begin());
        trial->schedule =
            coll::unpack_part(decode<std::vector<std::int32_t>>(parcels.at(channel_.rank())), rank);
      }
      if (auto* probe = std::get_if<Probe>(&command); probe != nullptr && !parcels[channel_.rank()].empty())
        probe->pairs = decode<std::vector<Probe::Pair>>(parcels.at(channel_.rank()));
      channel_.reply(carry_out(command, addressed));
      if (channel_.is_root()) issue_next(std::holds_alternative<Welcome>(command));
    }
  }

  void issue_next(bool welcomed) {
    Parcels replies = channel_.gather();
    if (!welcomed) std::exchange(task_, std::nullopt)->outcome.set_value(std::move(replies));
    channel_.wait([&] {
      if (!task_) task_ = cluster_->take(coll::Seconds(0.005));
      if (task_ && news_)
        std::exchange(task_, std::nullopt)->outcome.set_value(*std::exchange(news_, std::nullopt));
      return task_.has_value();
    });
    channel_.command(std::move(task_->parcels));
  }

  Bytes carry_out(const Command& command, bool addressed) {
    const auto* trial = std::get_if<Trial>(&command);
    channel_.set_blocking(blocking_ = trial != nullptr && is_control(trial->algorithm));
    if (trial != nullptr || std::holds_alternative<Survey>(command)) channel_.set_alert(false);
    if (trial != nullptr) {
      take_up(trial->label, channel_.moment());
      const TrialResult result = devices_->run(*trial, channel_.data_tag());
      const bool tells = channel_.rank() == trial->members.front() || !result.wrong.empty() ||
                         !result.receive_seconds.empty();
      return tells ? encode(result) : Bytes();
    }
    if (const auto* probe = std::get_if<Probe>(&command)) {
      take_up(probe->label, channel_.moment());
      channel_.set_alert(probe->deadline > 0);
      return encode(devices_->run(*probe, channel_.data_tag()));
    }
    if (const auto* greetings = std::get_if<Greetings>(&command)) {
      take_up(greetings->label, channel_.moment());
      return encode(devices_->run(*greetings, channel_.data_tag()));
    }
    if (const auto* device_plan = std::get_if<DevicePlan>(&command))
      return encode(devices_->open_devices(*device_plan));
    if (const auto* survey = std::get_if<Survey>(&command)) {
      if (survey->topic == Survey::Topic::parent) return encode(SurveyAnswer{.parent = channel_.parent()});
      return addressed ? encode(devices_->answer(*survey)) : Bytes();
    }

    welcome_ = std::get<Welcome>(command);
    if (std::ranges::count(welcome_.lost, channel_.rank()) > 0) stand_aside();
    channel_.exclude(welcome_.lost);
    arrival_ = {.info = arrival_.info, .activity = arrival_.activity, .moment = arrival_.moment};
    if (!devices_)
      devices_.emplace(arrival_.info.host,
                       coll::Patience{options_.timeout, welcome_.crowded, &channel_, options_.setup_timeout});
    return {};
  }

  ExitStatus leave(const Farewell& farewell) {
    if (task_) task_->outcome.set_value({});
    // Launchers report each rank that does not exit with 0, and one is enough to give the launch its status.
    const bool findings = farewell.status == ExitStatus::fault;
    if (findings && channel_.is_root())
      options_.notify("exit status 1 means findings (or with --strict, gaps), not a crash");
    if (!farewell.abort && !troubled_ && welcome_.lost.empty())
      return findings && !channel_.is_root() ? ExitStatus::fine : farewell.status;
    // A rank of Open MPI 5 that polls while its peers die aborts with a status of its own, which may win.
    std::this_thread::sleep_for(coll::Seconds(channel_.is_root() ? 0.2 : 3));
    abort_launch(farewell.status);
  }

  /// Those who go on will end this rank with the launch. MPI_Finalize returns only if nobody does.
  [[noreturn]] void stand_aside() {
    constexpr int times_the_timeout = 20;
    stall_timer_.restart(times_the_timeout * (options_.timeout + StallTimer::longest_grace));
    MPI_Finalize();
    if (channel_.rank() == 0) options_.on_hang(activity_.get());
    std::this_thread::sleep_for(coll::Seconds(channel_.rank() == 0 ? 0 : 1));
    std::_Exit(static_cast<int>(ExitStatus::failed));
  }

  const LaunchOptions& options_;
  const Director& direct_;
  StallTimer& stall_timer_;
  Activity& activity_;
  Mailbox mailbox_;
  Channel channel_;
  Arrival arrival_;
  Welcome welcome_;  ///< The last.
  std::optional<RankDevices> devices_;
  bool blocking_ = false;
  bool troubled_ = false;  ///< A command has been cancelled.

  // Only on the root.
  std::optional<MpiCluster> cluster_;
  std::optional<MpiCluster::Task> task_;
  std::optional<Roll> news_;  ///< What the director has yet to hear.
  std::jthread director_;
};

/// A launcher that this MPI library cannot talk to starts many jobs of one rank each.
bool is_stray_singleton(const LauncherView& launcher, const Notify& notify) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size > 1 || launcher.size == 1) return false;
  if (launcher.rank == 0) {
    notify(fmt::format(
        "the launcher started {} ranks, but MPI sees each as a singleton{}. Use the mpirun of the MPI "
        "library that this was built with, or srun --mpi=pmix",
        launcher.size, launcher.starts_mpi ? "" : ", since torchrun and its like do not start MPI"));
  }
  return true;
}

}  // namespace

ExitStatus run_launch(const LaunchOptions& options, const Director& direct) {
  const LauncherView launcher = launcher_view().value_or(LauncherView{});
  Activity activity;
  // Later than a timeout that can be explained, and on rank 0 first, so that it is usually said once.
  const coll::Seconds grace(launcher.rank == 0 ? 4 : 6 + std::min(launcher.rank - 1, 1));
  StallTimer stall_timer(options.setup_timeout, grace, [&] {
    options.on_hang(activity.get());
    std::_Exit(static_cast<int>(ExitStatus::failed));
  });

  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  for (MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF}) MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  stall_timer.restart(options.timeout);
  const ExitStatus status = is_stray_singleton(launcher, options.notify)
                                ? ExitStatus::bad_input
                                : RankLoop(options, direct, stall_timer, activity).run();
  activity.set("shut-down");
  stall_timer.kick();
  MPI_Finalize();
  return status;
}

}  // namespace fabricprobe
