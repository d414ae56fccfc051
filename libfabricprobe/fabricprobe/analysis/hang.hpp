#pragma once

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "coll/index.hpp"
#include "fabricprobe/journal/finding.hpp"
#include "fabricprobe/topology/network.hpp"

namespace fabricprobe {

/// The activity before the first command.
inline constexpr const char* start_up = "start-up";

/// Who answered when one rank called them all.
struct RollCall {
  coll::WorldRank caller;
  std::vector<bool> answered;  ///< By world rank.
};

/// A connection that its adapter gave up on.
struct Break {
  coll::WorldRank from;
  coll::WorldRank to;
  std::string cause;
};

/// What could be learnt about a launch that had stopped making progress.
struct HangState {
  std::string activity;  ///< What the launch was doing.
  std::chrono::duration<double> timeout{};
  std::vector<std::string> hosts;  ///< By world rank. Empty names were not known yet.
  /// The reporter's own comes first. None if the ranks were stuck inside MPI, where they cannot answer.
  std::vector<RollCall> calls;
  std::vector<coll::WorldRank> waits_for;  ///< By world rank. Invalid for one that waits for no transfer.
  std::set<coll::WorldRank> vouched;  ///< Those that did not answer the reporter, but did answer a neighbour.
  std::vector<Break> breaks;

  /// Whether anyone heard from the rank.
  [[nodiscard]] bool heard(coll::WorldRank rank) const;
  /// Whether the callers heard from at least half the ranks' hosts, so that the fault is not on their own
  /// side.
  [[nodiscard]] bool heard_from_most() const;
};

/// Names the hosts at the root of a hang and not its victims, and with a `network` any cable that explains
/// it.
Finding diagnose_hang(const HangState& state, const Network* network);

}  // namespace fabricprobe
