#pragma once

#include <mpi.h>

#include <functional>
#include <list>
#include <map>
#include <optional>

#include "coll/transport/waiter.hpp"
#include "fabricprobe/analysis/hang.hpp"
#include "fabricprobe/mpi/stall_timer.hpp"

namespace fabricprobe {

/// Finds out why a launch has stopped, reports it once, and ends the launch.
///
/// Every waiting rank answers calls through MPI, so a stopped rank and one that MPI cannot reach are both
/// silent. A few ranks spread over the launch are monitors. On an alarm each calls all ranks and
/// tells the others who answered; the first that has heard from most hosts reports. No single rank has to be
/// alive.
class Watchdog final : public coll::WaitObserver {
 public:
  using Clock = std::chrono::steady_clock;
  using Report = std::function<void(const HangState&)>;

  /// It uses MPI_COMM_WORLD itself, because making a communicator could hang.
  Watchdog(coll::Seconds timeout, StallTimer& stall_timer, Report report);

  void set_hosts(std::vector<std::string> hosts);
  /// `blocking` says that the ranks will be inside MPI, unable to answer.
  void set_activity(std::string activity, bool blocking);

  /// Answers calls.
  void waiting(coll::WorldRank peer, Clock::time_point now) override;
  /// For a wait that has no deadline of its own, because other ranks may rightly be busy for long. It checks
  /// now and then that they still answer.
  void keep_watch(Clock::time_point since);

  /// For a rank whose own wait has timed out.
  [[noreturn]] void raise_alarm(coll::WorldRank peer);
  /// For a rank whose connection to a peer has failed.
  [[noreturn]] void report_break(coll::WorldRank peer, const std::string& cause);
  /// Ends every rank with the status of a failed run.
  [[noreturn]] void abort_launch();

 private:
  enum class Word : std::uint8_t { call, answer, alarm, roll, ask, vouch, broken, end };
  struct Outgoing {
    std::vector<int> message;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void send(coll::WorldRank to, Word word, std::vector<int> payload = {});
  void listen();
  void hear(coll::WorldRank from, Word word, const std::vector<int>& payload);
  void listen_until(Clock::time_point start, double seconds, const std::function<bool()>& enough = {});
  void call(coll::WorldRank rank);
  void tell_monitors(Word word, const std::vector<int>& payload);
  void ask_neighbours_of(coll::WorldRank rank);
  [[noreturn]] void investigate();
  [[noreturn]] void report_and_abort();

  coll::WorldRank self_;
  std::vector<coll::WorldRank> monitors_;
  std::optional<int> monitor_index_;
  StallTimer* stall_timer_;
  Report report_;
  HangState state_;
  bool hosts_known_ = false;
  bool blocking_ = false;

  coll::WorldRank awaited_;
  bool alarmed_ = false;
  bool called_ = false;
  int unanswered_ = 0;
  Clock::time_point last_listened_;
  Clock::time_point last_called_;
  std::multimap<coll::WorldRank, coll::WorldRank> askers_;  ///< By the rank that they asked about.
  std::list<Outgoing> outgoing_;
};

}  // namespace fabricprobe
