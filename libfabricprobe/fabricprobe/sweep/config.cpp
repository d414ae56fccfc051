#include "fabricprobe/sweep/config.hpp"

#include "coll/names.hpp"
#include "coll/random.hpp"
#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/text/quantities.hpp"

namespace fabricprobe {
namespace {

template <typename Enum>
std::vector<std::string_view> names(const std::vector<Enum>& values) {
  std::vector<std::string_view> spelt;
  spelt.reserve(values.size());
  for (const Enum value : values) spelt.push_back(coll::name(value));
  return spelt;
}

/// The same for the same cabling and routing model, wherever the file lies.
std::string fingerprint(const Network& network) {
  auto hash = static_cast<std::uint64_t>(network.routing().model());
  for (const Link& link : network.fabric().links()) hash = coll::mix(coll::mix(hash, link.from), link.port);
  return fmt::format("{:016x}", hash);
}

}  // namespace

Record sweep_config(const SweepRequest& request, const Site& site, const Grid& grid) {
  return {{"collective", coll::name(request.collective)},
          {"hosts", fold_hostlist(site.pool())},
          {"ppn", site.per_node()},
          {"topology", site.network() != nullptr ? fingerprint(*site.network()) : "none"},
          {"host_rate", request.network.rates.host_gbs},
          {"link_rate", request.network.rates.link_gbs},
          {"latency", request.network.rates.latency_us},
          {"orders", names(grid.orders())},
          {"seed", request.seed},
          {"nodes", grid.node_counts()},
          {"algorithms", grid.algorithms().names()},
          {"schedule_and_tuning", fmt::format("{:x}", grid.algorithms().fingerprint())},
          {"sizes", grid.sizes()},
          {"types", names(request.types)},
          {"ops", names(request.ops)},
          {"transport", coll::name(request.hardware.transport)},
          {"devices", request.hardware.devices},
          {"service_level", request.hardware.connections.service_level},
          {"traffic_class", request.hardware.connections.traffic_class},
          {"memory", coll::name(request.hardware.memory)},
          {"gpu_path", coll::name(request.hardware.gpu_path)},
          {"pacing", coll::name(request.pacing)},
          {"in_place", request.in_place},
          {"segment", request.pipelining.segment_bytes},
          {"window", request.pipelining.window},
          {"iterations", request.iterations},
          {"warmups", request.warmups},
          {"check", request.check}};
}

Record rates_record(const Site& site, const std::optional<Calibration>& calibration) {
  Record record{{"kind", "rates"}, {"description", "none, since nothing leaves the node"}};
  if (calibration) {
    record["description"] =
        fmt::format("host {} GB/s (calibrated), latency {} us (calibrated)",
                    format_figure(calibration->node_gbs), format_figure(calibration->latency_us));
    record["calibration"] = {{"node_gbs", calibration->node_gbs}, {"latency_us", calibration->latency_us}};
  }
  if (const Network* network = site.network()) {
    record["description"] = network->describe_rates();
    record["host_gbs"] = network->host_gbs();
    record["link_gbs"] = network->link_gbs();
    record["latency_us"] = network->latency_us();
  }
  if (site.node_gbs() > 0) record["line_gbs"] = site.node_gbs();
  return record;
}

}  // namespace fabricprobe
