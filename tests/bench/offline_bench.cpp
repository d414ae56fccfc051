// How long the offline commands take, against their targets. Beside each time is its ratio to a fixed piece
// of work in the same run, which is the figure to compare between machines and changes. Usage: bench-offline
#include <fmt/format.h>
#include <sys/resource.h>

#include <chrono>

#include "coll/names.hpp"
#include "coll/random.hpp"
#include "fabricprobe/order/advice.hpp"
#include "fabricprobe/predict/planning.hpp"
#include "fabricprobe/topology/forwarding_tables.hpp"
#include "fabricprobe/topology/load.hpp"

namespace {

using namespace fabricprobe;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Network network_of(const NetworkSource& source) {
  return load_network(source, [](const std::string& /*remark*/) {});
}

void predict_shuffled(const Network& network, int nodes) {
  const auto hosts = order_hosts(all_hosts(network.fabric()), nullptr, {Order::shuffled, nodes});
  throughput_of(network, {network.fabric().resolve(hosts)}, coll::Collective::alltoall, coll::Pacing::free);
}

/// As dump_fts prints them for 2,592 hosts on 468 switches.
Source large_tables() {
  constexpr int switches = 468;
  constexpr int lids = 2592 + switches;
  Source source{"tables"};
  for (int node = 1; node <= switches; ++node) {
    source.text += fmt::format("Unicast lids [0x0-{:#x}] of switch Lid {} guid {:#018x} (s{}):\n", lids, node,
                               node, node);
    for (int lid = 1; lid <= lids; ++lid) {
      source.text += fmt::format("{:#06x} {:03} : (Channel Adapter portguid {:#018x}: 'c{:04} HCA-1')\n", lid,
                                 1 + (lid % 36), lid, lid);
    }
    source.text += fmt::format("{} valid lids dumped\n", lids);
  }
  return source;
}

}  // namespace

int main() {
  std::vector<std::uint64_t> numbers(1U << 20U);
  std::ranges::generate(numbers, [random = coll::Random(1)]() mutable { return random.next(); });
  const double unit = seconds_of([&] { std::ranges::sort(numbers); });
  fmt::print("The unit, sorting a million numbers, takes {:.3f} s.\n{:52} {:>8} {:>7} {:>7}\n", unit, "",
             "seconds", "units", "target");
  bool met = true;
  const auto row = [&](const std::string& what, double target, const std::function<void()>& work) {
    const double seconds = seconds_of(work);
    met &= seconds <= target;
    fmt::print("{:52} {:8.3f} {:7.2f} {:5g} s  {}\n", what, seconds, seconds / unit, target,
               seconds <= target ? "ok" : "MISSED");
  };

  const std::string qdr180 = FABRICPROBE_SOURCE_DIR "/tests/data/qdr180/";
  const Network study = network_of(
      {.topology = qdr180 + "ibnetdiscover.txt", .routes = qdr180 + "dump_fts.txt", .rates = {3.15, 3.9}});
  row("predict 144 shuffled hosts", 0.3, [&] { predict_shuffled(study, 144); });
  for (const OrderRequest& request : {OrderRequest{Order::worst_case, 18},
                                      {Order::worst_case, 172},
                                      {Order::best, 119},
                                      {Order::best, 172}}) {
    row(fmt::format("search {} for {} of 172 hosts", coll::name(request.order), request.nodes), 5,
        [&] { order_hosts(all_hosts(study.fabric()), &study, request); });
  }
  const auto plan_routed = [](const Network& network, int nodes) {
    const Placement placement{network.fabric().resolve(
        order_hosts(all_hosts(network.fabric()), nullptr, {Order::shuffled, nodes}))};
    plan_on(network, placement, {coll::Collective::alltoall, 1U << 16U}, "routed", coll::Pacing::free);
  };
  row("plan routed for 160 hosts", 1, [&] { plan_routed(study, 160); });
  for (const int nodes : {320, 640}) {
    row(fmt::format("plan routed for {} hosts", nodes), 10,
        [&] { plan_routed(network_of({.topology = "fattree:leaves=40,hosts=20"}), nodes); });
  }
  const Source tables = large_tables();
  row(fmt::format("read {} MB of forwarding tables", tables.text.size() / 1'000'000), 2,
      [&] { read_forwarding_tables(tables); });
  for (const RoutingModel model : {RoutingModel::modulo, RoutingModel::even_split}) {
    row(fmt::format("predict 10,000 shuffled hosts, 3 levels, {}", coll::name(model)), 10, [&] {
      predict_shuffled(network_of({.topology = "fattree:leaves=500,hosts=20,pods=25", .routing = model}),
                       10'000);
    });
  }

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("Peak memory: {} MB (target: 2000)\n", usage.ru_maxrss / 1000);
  return met && usage.ru_maxrss < 2'000'000 ? 0 : 1;
}
