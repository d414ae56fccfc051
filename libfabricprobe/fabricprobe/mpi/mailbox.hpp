#pragma once

#include <mpi.h>

#include <list>
#include <optional>
#include <thread>

#include "fabricprobe/mpi/post.hpp"

namespace fabricprobe {

/// The post over MPI. It uses MPI_COMM_WORLD itself, because making a communicator needs every rank.
class Mailbox : public Post {
 public:
  /// Tags from this one up are free for data.
  static constexpr int first_free_tag = 2;

  [[nodiscard]] WorldRank rank() const override;
  [[nodiscard]] int size() const override;
  void send(WorldRank to, const Letter& letter) override;
  std::optional<std::pair<WorldRank, Letter>> receive() override;
  [[nodiscard]] bool is_sending_to(WorldRank rank) const override;
  [[nodiscard]] Clock::time_point now() const override { return Clock::now(); }
  void sleep(coll::Seconds span) override { std::this_thread::sleep_for(span); }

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
