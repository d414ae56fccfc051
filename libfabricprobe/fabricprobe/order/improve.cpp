#include <algorithm>

#include "coll/random.hpp"
#include "fabricprobe/base/parallel.hpp"
#include "fabricprobe/base/task.hpp"
#include "fabricprobe/order/orders.hpp"

namespace fabricprobe {
namespace {

std::vector<HostId> try_every_order(const std::vector<HostId>& hosts, std::size_t nodes, double count,
                                    const OrderCost& cost) {
  std::vector<HostId> best = hosts;
  const double least = cost(best);
  if (least == 0) return best;
  // Each host in turn takes the first place.
  std::vector<std::pair<double, std::vector<HostId>>> found(hosts.size(), {least, best});
  Task task("trying every order", count);
  parallel_for(hosts.size(), [&](std::size_t first) {
    std::vector<HostId> order = hosts;
    std::swap(order[0], order[first]);
    const std::span rest = std::span(order).subspan(1);
    std::ranges::sort(rest);
    for (bool more = true; more && found[first].first > 0; more = std::ranges::next_permutation(rest).found) {
      if (const double now = cost(order); now < found[first].first) found[first] = {now, order};
      std::ranges::reverse(rest.subspan(nodes - 1));  // Skips the orders of the idle hosts.
      task.advance();
    }
  });
  return std::ranges::min_element(found, {}, [](const auto& entry) { return entry.first; })->second;
}

}  // namespace

std::vector<HostId> improve_order(std::vector<HostId> hosts, std::size_t nodes, std::size_t flows,
                                  const OrderCost& cost) {
  constexpr double most_for_all = 8'000'000;
  constexpr std::size_t most_traces = 2'000'000;
  constexpr std::size_t tries_per_pair = 8;
  auto for_all = static_cast<double>(flows);
  for (std::size_t place = 0; place < nodes && for_all <= most_for_all; ++place)
    for_all *= static_cast<double>(hosts.size() - place);
  if (for_all <= most_for_all)
    return try_every_order(hosts, nodes, for_all / static_cast<double>(flows), cost);

  const std::size_t tries = std::min(most_traces / flows, tries_per_pair * nodes * hosts.size());
  if (tries < nodes / 4) return hosts;  // Too few to get anywhere.
  std::vector<HostId> best = hosts;
  double least = cost(best);
  coll::Random random(1);
  Task task("polishing the order", static_cast<double>(tries));
  for (std::size_t i = 0; i < tries && least > 0; ++i, task.advance()) {
    const std::size_t a = random.below(nodes);
    const std::size_t b = random.below(hosts.size());
    std::swap(hosts[a], hosts[b]);
    // An exchange that changes nothing is kept, to get across plateaus.
    const double now = cost(hosts);
    if (now > least) std::swap(hosts[a], hosts[b]);
    if (now < least) std::tie(least, best) = std::pair(now, hosts);
  }
  return best;
}

}  // namespace fabricprobe
