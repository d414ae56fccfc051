#pragma once

#include <memory>

#include "coll/transport/mpi.hpp"
#include "fabricprobe/inventory/inventory.hpp"
#include "fabricprobe/mpi/binder.hpp"

namespace fabricprobe {

/// One rank's devices, and the bench that measures with them. It starts with MPI and host memory.
class Rig {
 public:
  /// Collective over MPI_COMM_WORLD.
  Rig(std::string host, const coll::Patience& patience);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  Record answer(Survey::Topic topic);
  /// Sends nothing, so one rank's refusal holds up no other.
  Outfit equip(const Equipment& equipment);

  /// Empty unless this rank is a member.
  std::optional<TrialResult> run(const Trial& trial);
  std::optional<double> run(const Probe& probe);

 private:
  struct Assembly;

  std::string host_;
  coll::Patience patience_;
  coll::MpiTransport mpi_;
  std::optional<HostInventory> inventory_;
  std::unique_ptr<Assembly> assembly_;
};

}  // namespace fabricprobe
