#pragma once

#include <mpi.h>

#include <vector>

#include "coll/transport/transport.hpp"

namespace coll {

/// Throws TransportError, with MPI's own words, unless `status` is MPI_SUCCESS.
void check_mpi(int status);

/// Owns a communicator, unless that is MPI_COMM_WORLD, and makes its errors return instead of ending the job.
class Communicator {
 public:
  explicit Communicator(MPI_Comm owned);
  /// Collective over `parent`.
  static Communicator duplicate(MPI_Comm parent);
  /// The given ranks of `parent`, in that order. Collective over those ranks alone.
  static Communicator subset(MPI_Comm parent, std::span<const WorldRank> members);

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  [[nodiscard]] MPI_Comm get() const { return comm_; }
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

 private:
  MPI_Comm comm_;
};

/// Point-to-point MPI on a private duplicate of a communicator, whose ranks are the world ranks.
class MpiTransport final : public Transport {
 public:
  /// Collective over `comm`.
  explicit MpiTransport(MPI_Comm comm) : comm_(Communicator::duplicate(comm)) {}
  /// On MPI_COMM_WORLD itself, which waits for no other rank. Nothing else may use its tag there.
  MpiTransport() : comm_(MPI_COMM_WORLD) {}

  /// Messages meet only those of the same tag, so a new one makes an abandoned transport usable again.
  void set_tag(int tag) { tag_ = tag; }

  [[nodiscard]] WorldRank self() const override { return WorldRank(comm_.rank()); }
  [[nodiscard]] int size() const override { return comm_.size(); }

  void reserve(std::size_t slots) override;
  void post_send(Slot slot, WorldRank to, std::span<const std::byte> data) override;
  void post_receive(Slot slot, WorldRank from, std::span<std::byte> data) override;
  std::span<const Slot> poll() override;
  void abandon() noexcept override;

 private:
  MPI_Request* next_request(Slot slot);

  Communicator comm_;
  int tag_ = 0;
  // The first `active_` entries are in flight. Keeping them dense makes a poll cost what is in flight.
  std::vector<MPI_Request> requests_;
  std::vector<Slot> slots_;
  int active_ = 0;
  std::vector<int> indices_;
  std::vector<Slot> completed_;
};

}  // namespace coll
