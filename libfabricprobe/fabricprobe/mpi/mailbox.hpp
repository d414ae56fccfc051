#pragma once

#include <mpi.h>

#include <list>
#include <optional>

#include "fabricprobe/mpi/wire.hpp"

namespace fabricprobe {

/// Letters between any two ranks, in order. No call waits for another rank, and a letter that MPI cannot
/// deliver is simply lost. It uses MPI_COMM_WORLD itself, because making a communicator needs every rank.
class Mailbox {
 public:
  /// Tags from this one up are free for data.
  static constexpr int first_free_tag = 2;

  void send(WorldRank to, const Letter& letter);
  /// The next that has arrived, with its sender.
  std::optional<std::pair<WorldRank, Letter>> receive();
  /// Whether MPI still needs this rank's attention to finish a letter to that one.
  [[nodiscard]] bool is_sending_to(WorldRank rank) const;

 private:
  struct InFlight {
    WorldRank peer;
    Bytes bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  std::list<InFlight> outgoing_;
  std::list<InFlight> incoming_;
};

}  // namespace fabricprobe
