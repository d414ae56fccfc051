#pragma once

#include "common/options.hpp"
#include "fabricprobe/job/allocation.hpp"

namespace fabricprobe::app {

/// The options of the commands that look at one order of one set of hosts.
struct OneOrder {
  JobRequest job;
  OrderRequest order;
  std::optional<int> nodes;

  void declare(const Options& options, Order usual) {
    order.order = usual;
    add_job_options(options, job);
    options.value("--order", "O", fmt::format("{} (default: {})", choices<Order>(), coll::name(usual)),
                  set_choice<Order>(order.order));
    options.value("--nodes", "N", "How many hosts of the pool to use (default: all)", set_number(nodes, 1));
    add_collective_option(options, order.collective);
    add_pacing_option(options, order.pacing);
  }

  [[nodiscard]] OrderRequest request_for(const Allocation& allocation) const {
    OrderRequest request = order;
    request.nodes = nodes.value_or(static_cast<int>(allocation.pool().size()));
    request.seed = job.seed;
    request.per_node = allocation.per_node();
    return request;
  }
};

}  // namespace fabricprobe::app
