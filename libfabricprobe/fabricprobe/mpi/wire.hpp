#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "fabricprobe/base/error.hpp"
#include "fabricprobe/job/bench.hpp"

// What the ranks say to each other.
namespace fabricprobe {

using Bytes = std::vector<std::uint8_t>;

/// By the rank that each is from or for.
using Parcels = std::map<int, Bytes>;
inline constexpr int everyone = -1;

/// To the root of the tree that one muster builds.
struct Claim {
  int epoch = 0;
  WorldRank root;

  [[nodiscard]] bool beats(const Claim& other) const {
    return epoch != other.epoch ? epoch > other.epoch : root < other.root;
  }
};

struct Letter {
  enum class Word : std::uint8_t { invite, knock, admit, seek, command, reply, beat };

  Word word = Word::beat;
  Claim claim;
  int serial = 0;
  Parcels parcels;
};

/// A rank's reply to a muster.
struct Arrival {
  RankInfo info;
  std::string complaint;       ///< Why it could not go on with the last command, if it could not.
  bool fatal = false;          ///< That was no matter of the fabric.
  std::string activity;        ///< The last that it had a part in.
  std::pair<int, int> moment;  ///< Of that.
  std::vector<int> awaited;    ///< The ranks that it was waiting for, if it gave up.
};

/// The first command after a muster.
struct Welcome {
  std::vector<std::string> hosts;  ///< By world rank.
  std::vector<WorldRank> lost;     ///< A rank that finds itself among them stands aside.
  bool crowded = false;
};

struct Farewell {
  ExitStatus status = ExitStatus::fine;
  bool abort = false;  ///< MPI_Finalize could wait for ever for a lost rank, or for an abandoned transfer.
};

using Command = std::variant<Welcome, Trial, Probe, Greetings, Survey, DevicePlan, Farewell>;

/// A rank's reply to a probe, by rail.
using RailReplies = std::map<int, ProbeReply>;

/// A rank's reply to greetings.
struct Unheard {
  std::vector<Probe::Pair> pairs;
  bool gave_up = false;
};

/// Defined for the types above, for a rank's part of a schedule or of a probe, and for what the ranks reply.
template <typename T>
Bytes encode(const T& value);
template <typename T>
T decode(const Bytes& bytes);

}  // namespace fabricprobe
