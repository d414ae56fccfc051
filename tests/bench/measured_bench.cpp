// Fits the model of a host to two of a machine's published curves, and predicts others.
// Usage: bench-measured FOLDER, with PICO's pico-*.csv. Prints machine, series, bytes, and measured and
// predicted us.
#include <fmt/format.h>

#include <filesystem>

#include "coll/algorithms/catalog.hpp"
#include "fabricprobe/base/source.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/order/orders.hpp"
#include "fabricprobe/predict/predict.hpp"
#include "fabricprobe/predict/volume.hpp"
#include "fabricprobe/topology/load.hpp"

namespace {

using namespace fabricprobe;

/// Medians, by collective and algorithm, and then by the bytes of the whole buffer.
using Curves = std::map<std::string, std::map<double, double>>;

Curves read_curves(const std::filesystem::path& folder, const std::string& machine) {
  Curves curves;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (!file.path().filename().string().starts_with("pico-" + machine)) continue;
    for_each_line(read_source(file.path()), [&](std::string_view line, int number) {
      if (const auto cells = split(line, ","); number > 1 && cells.size() > 6)
        curves[fmt::format("{} {}", cells[0], cells[3])][to_number<double>(cells[2]).value()] =
            to_number<double>(cells[6]).value() / 1e3;
    });
  }
  return curves;
}

/// `transfers` is a series of one message to each other rank, or of as many round a ring.
void predict_machine(const std::filesystem::path& folder, const std::string& machine, int ranks,
                     const std::string& transfers) {
  const Curves curves = read_curves(folder, machine);
  HostCosts costs;
  for (const auto& [bytes, us] : curves.at(transfers))
    costs.transfer_us.emplace_back(bytes / ranks, us / (ranks - 1));
  // A ring sums all but one share of its buffer, and it is the size of the buffer that the caches feel.
  for (const auto& [bytes, us] : curves.at("ALLREDUCE ring_ompi")) {
    const double share_us = (us / (ranks - 1)) - (2e6 * seconds_for(costs.transfer_us, bytes / ranks));
    costs.sum_us.emplace_back(bytes, std::max(1e-3, ranks * share_us));
  }

  Network network = load_network({fmt::format("fattree:leaves=1,hosts={},uplinks=1", ranks)},
                                 [](const std::string& /*remark*/) {});
  const auto [bytes, us] = costs.transfer_us.back();
  network.calibrate({bytes / us / 1e3, costs.transfer_us.front().second}, costs);
  const Placement placement{network.fabric().resolve(all_hosts(network.fabric()))};

  const auto allreduce = [&](const char* algorithm) {
    return coll::make_schedule(coll::Collective::allreduce, algorithm, ranks);
  };
  const auto compare = [&](const char* name, const std::string& series, const coll::Schedule& schedule) {
    if (series == transfers) return;
    for (const auto& [size, measured_us] : curves.at(series)) {
      const Traffic traffic(network, placement, schedule,
                            operation_of(schedule.shape().collective, static_cast<std::size_t>(size), ranks));
      fmt::print("{} {} {:.0f} {:.1f} {:.1f}\n", machine, name, size, measured_us,
                 1e6 * predict(traffic).seconds);
    }
  };
  compare("ring-allgather", "ALLGATHER ring_ompi",
          *coll::make_schedule(coll::Collective::allgather, "ring", ranks));
  compare("fitted", "ALLREDUCE ring_ompi", *allreduce("ring"));
  compare("Rabenseifner", "ALLREDUCE rabenseifner_ompi", *allreduce("sra:2"));
  compare("recursive-doubling", "ALLREDUCE recursive_doubling_ompi", *allreduce("knomial:2"));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  predict_machine(argv[1], "mare_nostrum", 32, "ALLTOALL pairwise_ompi");
  // It has no alltoall.
  predict_machine(argv[1], "leonardo", 512, "ALLGATHER ring_ompi");
}
