#include "fabricprobe/predict/collisions.hpp"

#include "coll/algorithms/catalog.hpp"
#include "commands.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/order/advice.hpp"
#include "fabricprobe/predict/planning.hpp"
#include "order_options.hpp"

namespace fabricprobe::app {
namespace {

struct CollisionsArguments : OneOrder {
  std::string algorithm;
  std::optional<std::size_t> top;
};

void show_collision(const Collision& collision, const Traffic& traffic, Console& console) {
  const Fabric& fabric = traffic.network().fabric();
  const auto host = [&](coll::Rank rank) { return fabric[traffic.placement().host(rank)].name; };
  std::vector<std::pair<std::string, std::string>> pairs;
  std::vector<std::string> arrows;
  for (const auto& [from, to] : collision.pairs) {
    pairs.emplace_back(host(from), host(to));
    arrows.push_back(host(from) + ">" + host(to));
  }
  const int first = collision.round + 1;
  const std::string rounds = collision.rounds == 1
                                 ? std::to_string(first)
                                 : fmt::format("{}-{}", first, collision.round + collision.rounds);
  console.show({{"kind", "collision"},
                {"link", fabric.name(collision.link)},
                {"round", first},
                {"flows", pairs.size()},
                {"pairs", pairs},
                {"rounds", collision.rounds},
                {"peer", fabric.name(reverse(collision.link))},
                {"flow_gbs", collision.flow_gbs},
                {"slowdown", collision.slowdown},
                {"routing", traffic.network().routing().label()}},
               fmt::format("{:12} {:12} {:>7} {:5} {:>9} {:7.2f}x  {}\n", fabric.name(collision.link),
                           fabric.name(reverse(collision.link)), rounds, pairs.size(),
                           format_figure(collision.flow_gbs), collision.slowdown, listed(arrows, 5)));
}

void show_summary(const CollisionReport& report, const Cure& cure, const Traffic& traffic, Console& console) {
  std::string found = traffic.network().routing().hashes()
                          ? "No link is overloaded on average, so chance decides which flows collide"
                          : "No collisions";
  if (report.count > 0) {
    found = fmt::format("{} on {}, in {} of {}", counted(report.count, "collision"),
                        counted(report.links, "link"), report.rounds_affected,
                        counted(report.rounds_examined,
                                report.rounds_examined < traffic.rounds() ? "sampled round" : "round"));
  }
  if (report.count > report.worst.size())
    found += fmt::format("; --top shows more than the worst {}", report.worst.size());
  console.show({{"kind", "summary"},
                {"collisions", report.count},
                {"rounds_affected", report.rounds_affected},
                {"rounds_examined", report.rounds_examined},
                {"predicted_gbs", cure.now.predicted_gbs},
                {"unhindered_gbs", cure.now.unhindered_gbs},
                {"best_order_gbs", cure.best.predicted_gbs},
                {"bound_gbs", cure.now.bound_gbs},
                {"cure", cure.verdict},
                {"advice", cure.advice},
                {"routing", traffic.network().routing().label()}},
               fmt::format("\n{}.\nPredicted: {} GB/s per node, of {} with nothing in the way.\n{}\n", found,
                           format_figure(cure.now.predicted_gbs), format_figure(cure.now.unhindered_gbs),
                           cure.advice));
}

ExitStatus run(const CollisionsArguments& request, Console& console) {
  const Allocation allocation(request.job, nullptr, console.notifier());
  const Network& network = allocation.required_network();
  const OrderRequest order = request.request_for(allocation);
  const Placement placement{network.fabric().resolve(order_hosts(allocation.pool(), &network, order)),
                            order.per_node};
  const std::string algorithm =
      request.algorithm.empty() ? coll::default_algorithm(order.collective) : lower_case(request.algorithm);
  const coll::Operation operation = large_operation(network, placement, order.collective);
  allocation.mention_idle_adapters(order.collective, algorithm, console.notifier());
  const Planned planned = plan_on(network, placement, operation, algorithm, order.pacing);
  const Traffic traffic(network, placement, *planned.schedule, operation);
  const CollisionReport report = find_collisions(traffic, request.top.value_or(console.json() ? 10'000 : 15));

  console.show(fmt::format("# {} {} on {} in {} order\n# routes: {}\n# rates: {}\n", algorithm,
                           coll::name(order.collective), counted(order.nodes, "host"),
                           coll::name(order.order), network.routing().label(), network.describe_rates()));
  if (!report.worst.empty()) {
    console.show(fmt::format("{:12} {:12} {:>7} {:>5} {:>9} {:>8}  {}\n", "# link", "to", "round", "flows",
                             "GB/s each", "slowdown", "between"));
  }
  for (const Collision& collision : report.worst) show_collision(collision, traffic, console);
  show_summary(report, find_cure(network, placement, order, algorithm), traffic, console);
  return ExitStatus::fine;
}

}  // namespace

Action collisions_command(const Options& options) {
  auto request = std::make_shared<CollisionsArguments>();
  request->declare(options, Order::given);
  options.value("--algo", "A", "The algorithm (default: shift or ring)", set_text(request->algorithm));
  options.under("Output").value("--top", "N", "How many to list (default: 15, or 10000 with --json)",
                                set_number(request->top, std::size_t{1}));
  return [request](Console& console) { return run(*request, console); };
}

}  // namespace fabricprobe::app
