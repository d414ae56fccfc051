#pragma once

#include <chrono>
#include <optional>

#include "fabricprobe/mpi/wire.hpp"

namespace fabricprobe {

/// Letters between any two ranks, in order, and the time. No call but `sleep` waits, and a letter that cannot
/// be delivered is simply lost.
class Post {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~Post() = default;

  [[nodiscard]] virtual WorldRank rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  virtual void send(WorldRank to, const Letter& letter) = 0;
  /// The next that has arrived, with its sender. One call may do no more than one step of one letter.
  virtual std::optional<std::pair<WorldRank, Letter>> receive() = 0;
  /// Whether a letter to that rank still needs calls of `receive` to finish.
  [[nodiscard]] virtual bool is_sending_to(WorldRank rank) const = 0;

  [[nodiscard]] virtual Clock::time_point now() const = 0;
  virtual void sleep(coll::Seconds span) = 0;
};

}  // namespace fabricprobe
