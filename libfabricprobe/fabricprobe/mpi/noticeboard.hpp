#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/job/cluster.hpp"

// What ranks that the fabric has parted can still learn of each other, through the launcher. That takes MPI's
// name service, which mpirun has and srun lacks.
namespace fabricprobe {

/// For a rank of a small island, so that others can name it.
void post_whereabouts(WorldRank rank, const std::string& host, WorldRank island);

/// Gives lost ranks their islands, and names to those that have none: as posted, or else the hosts of the
/// Slurm step that are not accounted for, or else their numbers.
void identify_lost(std::vector<RankInfo>& ranks);

/// Whether this rank is the first to ask to direct the launch. False if there is no telling.
bool claim_launch(WorldRank rank);

}  // namespace fabricprobe
