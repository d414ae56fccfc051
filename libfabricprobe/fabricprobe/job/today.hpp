#pragma once

#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/order/advice.hpp"

namespace fabricprobe {

/// What an order is predicted to give before --without takes anything away. If it uses the whole pool, so
/// does today's.
class Today {
 public:
  /// The allocation must have a `today`, and is referred to.
  Today(const Allocation& allocation, OrderRequest request);

  [[nodiscard]] int nodes() const { return request_.nodes; }
  [[nodiscard]] Throughput of_job(const std::string& algorithm = "") const;
  [[nodiscard]] Throughput of(const Dimension& dimension, const std::string& algorithm) const;

 private:
  const Network* network_;
  OrderRequest request_;
  std::vector<HostId> hosts_;
};

}  // namespace fabricprobe
