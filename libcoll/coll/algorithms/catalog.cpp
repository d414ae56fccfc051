#include "coll/algorithms/catalog.hpp"

#include <array>

#include "coll/algorithms/algorithms.hpp"
#include "coll/names.hpp"

namespace coll {
namespace {

struct Entry {
  Collective collective;
  std::string_view name;
  std::unique_ptr<Schedule> (*make)(int ranks);
};

constexpr std::array catalog{
    Entry{Collective::allreduce, "ring", ring_allreduce},
    Entry{Collective::alltoall, "shift", shift_alltoall},
};

}  // namespace

std::vector<std::string_view> algorithm_names(Collective collective) {
  std::vector<std::string_view> names;
  for (const Entry& entry : catalog) {
    if (entry.collective == collective) names.push_back(entry.name);
  }
  return names;
}

std::unique_ptr<Schedule> make_schedule(Collective collective, std::string_view algorithm, int ranks) {
  if (ranks < 1) throw InvalidArgument("a collective needs at least one rank");
  for (const Entry& entry : catalog) {
    if (entry.collective == collective && entry.name == algorithm) return entry.make(ranks);
  }
  throw InvalidArgument(fmt::format("{} has no algorithm '{}'; choose from {}", name(collective), algorithm,
                                    fmt::join(algorithm_names(collective), ", ")));
}

}  // namespace coll
