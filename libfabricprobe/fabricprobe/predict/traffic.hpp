#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "coll/schedule.hpp"
#include "fabricprobe/predict/placement.hpp"
#include "fabricprobe/topology/network.hpp"

namespace fabricprobe {

/// All that one rank sends to one peer in one round, through one adapter.
struct Flow {
  coll::Rank from;
  coll::Rank to;
  int round = 0;
  double bytes = 0;
  std::uint32_t first_hop = 0;
  std::uint32_t hops = 0;  ///< None inside a host.
  double delay = 0;        ///< The seconds that it takes besides its time on the links.
};

/// The seconds that one rank spends on copies and sums in one round.
struct Work {
  coll::Rank rank;
  int round = 0;
  double during = 0;  ///< While its transfers run.
  double after = 0;
};

/// Flows and their routes.
struct Flows {
  std::vector<Flow> flows;
  std::vector<Hop> hops;
  std::vector<Work> work;

  [[nodiscard]] std::span<const Hop> route(const Flow& flow) const {
    return std::span(hops).subspan(flow.first_hop, flow.hops);
  }
  void add(Flow flow, const Route& route) {
    flow.first_hop = static_cast<std::uint32_t>(hops.size());
    flow.hops = static_cast<std::uint32_t>(route.size());
    flows.push_back(flow);
    hops.insert(hops.end(), route.begin(), route.end());
  }
  void add(const Flows& more) {
    for (const Flow& flow : more.flows)
      flows.emplace_back(flow).first_hop += static_cast<std::uint32_t>(hops.size());
    hops.insert(hops.end(), more.hops.begin(), more.hops.end());
    work.insert(work.end(), more.work.begin(), more.work.end());
  }
  void clear() {
    flows.clear();
    hops.clear();
    work.clear();
  }
};

/// A schedule laid on a network, once for each group of a placement: who sends how much over which links,
/// round by round. It refers to its arguments. Routes are traced briefly. Each thread needs a copy.
class Traffic {
 public:
  /// A round must fit in memory whole.
  static constexpr std::size_t max_hops_per_round = std::size_t{1} << 25U;

  Traffic(const Network& network, const Placement& placement, const coll::Schedule& schedule,
          const coll::Operation& operation);

  [[nodiscard]] const Network& network() const { return *network_; }
  [[nodiscard]] const Placement& placement() const { return *placement_; }
  [[nodiscard]] const coll::Operation& operation() const { return operation_; }
  /// Of all groups.
  [[nodiscard]] int ranks() const { return placement_->ranks(); }
  [[nodiscard]] int rounds() const { return schedule_->shape().rounds; }
  [[nodiscard]] bool needs_lockstep() const { return schedule_->shape().needs_lockstep; }

  /// Where connections are hashed, the traffic of one draw, with so many for each pair. Without a draw, each
  /// flow is spread as it is on average.
  [[nodiscard]] Traffic drawn(std::uint64_t draw, int connections) const;

  /// Appends a round's flows. Throws FaultError for a broken route, and InputError past the limit above.
  void append(int round, Flows& flows) const { append(round, round, flows); }
  /// The same under another number.
  void append(int round, int number, Flows& flows) const;

  /// Whether it is an alltoall of one round, with too many flows to list.
  [[nodiscard]] bool is_all_at_once() const {
    constexpr double most_flows = 1U << 22U;
    return rounds() == 1 && coll::traits(operation_.collective).all_pairs && placement_->groups.size == 0 &&
           1.0 * ranks() * ranks() > most_flows && weight() > most_flows;
  }

  /// About how many transfers the schedule has. One that is split over many paths counts as several.
  [[nodiscard]] double weight() const;

 private:
  void append_rank(coll::Rank rank, int round, int number, Flows& flows) const;
  void append_flow(Flow flow, Flows& flows) const;
  [[nodiscard]] bool stays_inside(const Flow& flow) const;
  [[nodiscard]] Work work_of(coll::Rank rank, int round) const;

  const Network* network_;
  const Placement* placement_;
  const coll::Schedule* schedule_;
  coll::Operation operation_;
  coll::ChunkLayout layout_;
  /// Each rank's endpoints lie together, in rank order, so that a round reads them in one sweep.
  struct Ends {
    std::vector<std::uint32_t> starts;
    std::vector<EndpointId> endpoints;
    /// The ranks in the order in which they are traced. Very many go leaf by leaf, to spare the caches.
    std::vector<coll::Rank> order;
  };
  std::shared_ptr<const Ends> ends_;
  std::uint64_t draw_ = 0;
  int connections_ = 0;  ///< Zero with no draw.
  mutable std::optional<double> weight_;
  mutable coll::Round steps_;
  mutable Route route_;
};

/// All rounds if `wanted` allows. Otherwise about that many, in runs of `run` consecutive rounds, one run
/// from each equal stretch of the schedule.
std::vector<int> sample_rounds(int rounds, double wanted, int run);

}  // namespace fabricprobe
