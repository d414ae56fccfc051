#include "fabricprobe/sweep/feasible.hpp"

#include <algorithm>
#include <limits>

#include "fabricprobe/text/quantities.hpp"

namespace fabricprobe {
namespace {

/// What an algorithm allocates besides the buffers.
double workspace_of(const std::string& algorithm, const Cell& cell, const SweepRequest& request,
                    const Site& site, const Grid& grid) {
  if (algorithm == native_algorithm) {
    if (cell.operation.count > std::numeric_limits<int>::max())
      throw InputError("--algo mpi cannot run a size of {}: MPI counts elements in an int",
                       format_size(cell.size));
    // MPI libraries take about one buffer.
    return static_cast<double>(cell.operation.buffer_bytes(cell.nodes * site.per_node()));
  }
  const std::vector<std::string> hosts(site.pool().begin(), site.pool().begin() + cell.nodes);
  Trial trial{.members = site.roster().members(hosts, site.per_node()), .operation = cell.operation};
  // Colouring takes seconds at this size, and changes only the order of the same transfers.
  const auto schedule =
      grid.algorithms().plan(algorithm == "routed" ? "shift" : algorithm, hosts, trial).schedule;
  return schedule ? static_cast<double>(coll::Plan::workspace_bytes(*schedule, cell.operation,
                                                                    request.pipelining, request.in_place))
                  : 0;
}

}  // namespace

void check_feasible(const SweepRequest& request, const Site& site, const Grid& grid,
                    const Hardware& hardware) {
  const std::vector<WorldRank> everyone = site.roster().members(site.pool(), site.per_node());
  const auto check = [&](double bytes, const std::string& what) {
    site.roster().check_memory(everyone, bytes, what);
    hardware.check_room(bytes, what);
  };
  const auto bytes_of = [&](const Cell& cell) {
    return cell.operation.buffer_bytes(cell.nodes * site.per_node());
  };
  const auto count_of = [](const Cell& cell) { return cell.operation.count; };

  const std::vector<Cell> cells = grid.cells(0);
  for (const Cell& cell : {std::ranges::max(cells, {}, bytes_of), std::ranges::max(cells, {}, count_of)}) {
    const double buffers = static_cast<double>(bytes_of(cell)) * (request.in_place ? 1 : 2);
    const std::string what = "a size of " + format_size(cell.size);
    check(buffers, what);
    for (const std::string& algorithm : grid.algorithms().names()) {
      check(buffers + workspace_of(algorithm, cell, request, site, grid),
            fmt::format("{} with --algo {}", what, algorithm));
    }
  }
  if (site.pool().size() > 1) {
    const std::size_t probe = largest_calibration_bytes / site.per_node();
    hardware.check_room(2 * static_cast<double>(probe), "calibration");
  }
}

}  // namespace fabricprobe
