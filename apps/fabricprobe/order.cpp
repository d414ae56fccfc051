#include "commands.hpp"
#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/order/advice.hpp"
#include "order_options.hpp"

namespace fabricprobe::app {
namespace {

struct OrderArguments : OneOrder {
  HostfileFormat format = HostfileFormat::plain;
};

void report_gain(const Allocation& allocation, const OrderRequest& request,
                 const std::vector<std::string>& hosts, Record& record, Console& console) {
  const Network& network = allocation.required_network();
  const auto throughput = [&](const std::vector<std::string>& names) {
    return throughput_of(network, {network.fabric().resolve(names), request.per_node}, request.collective,
                         request.pacing);
  };
  const Throughput chosen = throughput(hosts);
  const Throughput given = throughput({allocation.pool().begin(), allocation.pool().begin() + request.nodes});
  record.update({{"predicted_gbs", chosen.predicted_gbs},
                 {"given_gbs", given.predicted_gbs},
                 {"bound_gbs", chosen.bound_gbs},
                 {"routing", network.routing().label()}});
  console.notify(
      fmt::format("predicted {}: {} GB/s per node, {:.2f}x the given order's {}; these hosts allow at most "
                  "{}{}. Routes: {}",
                  coll::name(request.collective), format_figure(chosen.predicted_gbs),
                  chosen.predicted_gbs / given.predicted_gbs, format_figure(given.predicted_gbs),
                  format_figure(chosen.bound_gbs), chosen.sampled ? " (from a sample of the rounds)" : "",
                  network.routing().label()));
  if (request.per_node == 1) allocation.mention_idle_adapters(request.collective, "", console.notifier());
}

}  // namespace

Action order_command(const Options& options) {
  auto request = std::make_shared<OrderArguments>();
  request->declare(options, Order::best);
  options.under("Output").value("--format", "F", choices<HostfileFormat>() + " (default: plain)",
                                set_choice<HostfileFormat>(request->format));

  return [request](Console& console) {
    const Allocation allocation(request->job, nullptr, console.notifier());
    const OrderRequest order = request->request_for(allocation);
    const std::vector<std::string> hosts = order_hosts(allocation.pool(), allocation.network(), order);
    Record record = to_record(HostOrder{std::string(coll::name(order.order)), order.nodes, hosts});
    if (allocation.network() != nullptr && order.nodes > 1)
      report_gain(allocation, order, hosts, record, console);
    console.show(record, write_hostfile(hosts, order.per_node, request->format));
    console.notify(launch_advice(hosts.size(), order.per_node, request->format));
    return ExitStatus::fine;
  };
}

}  // namespace fabricprobe::app
