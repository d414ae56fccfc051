#pragma once

#include "fabricprobe/mpi/watchdog.hpp"
#include "fabricprobe/mpi/wire.hpp"

namespace fabricprobe {

/// Collective messages between rank 0 and all ranks. A rank sleeps while it waits for one, and keeps watch.
class Channel {
 public:
  explicit Channel(Watchdog& watchdog);

  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Returns rank 0's message.
  Bytes broadcast(Bytes message);
  /// Returns every rank's message to rank 0, and nothing to the others.
  std::vector<Bytes> gather(const Bytes& message);

  /// Returns this rank's part. Only rank 0's `parts` count, and they are by rank.
  std::vector<std::int32_t> scatter(const std::vector<std::vector<std::int32_t>>& parts);

 private:
  void wait(MPI_Request& request);

  Watchdog* watchdog_;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace fabricprobe
