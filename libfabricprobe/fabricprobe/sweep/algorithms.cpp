#include "fabricprobe/sweep/algorithms.hpp"

#include "coll/algorithms/catalog.hpp"
#include "fabricprobe/measure/cluster.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {

std::vector<std::string> checked_algorithms(const SweepRequest& request, bool measuring) {
  if (request.algorithms.empty()) return {std::string(coll::algorithm_names(request.collective).front())};
  std::vector<std::string> names;
  for (const std::string& spelling : request.algorithms) {
    const std::string& name = names.emplace_back(lower_case(spelling));
    if (name != native_algorithm) {
      coll::make_schedule(request.collective, name, 1);
    } else if (!measuring) {
      throw InputError("--algo mpi cannot be predicted: the MPI library does not say what it sends");
    }
  }
  return names;
}

}  // namespace fabricprobe
