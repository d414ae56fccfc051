#include "fabricprobe/job/today.hpp"

namespace fabricprobe {

Today::Today(const Allocation& allocation, OrderRequest request)
    : network_(&allocation.today()->required_network()), request_(std::move(request)) {
  const std::vector<std::string>& pool = allocation.today()->pool();
  if (request_.job.empty() && request_.nodes == std::ssize(allocation.pool()))
    request_.nodes = static_cast<int>(pool.size());
  hosts_ = network_->fabric().resolve(order_hosts(pool, network_, request_));
}

Throughput Today::of_job(const std::string& algorithm) const {
  return throughput_of(*network_, hosts_, request_, algorithm).whole;
}

Throughput Today::of(const Dimension& dimension, const std::string& algorithm) const {
  const std::optional<Phase> neighbour = request_.plan_neighbour(*network_);
  return throughput_of(
      *network_, plan_phase(*network_, {hosts_, request_.per_node}, dimension, request_.pacing, algorithm),
      request_.pacing, neighbour);
}

}  // namespace fabricprobe
