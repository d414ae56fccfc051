#include "fabricprobe/results/point.hpp"

#include <fmt/format.h>

#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

template <typename P, typename Visit>
void for_each_key(P& point, const Visit& visit) {
  visit("collective", point.collective);
  visit("algo", point.algo);
  visit("order", point.order);
  visit("nodes", point.nodes);
  visit("ranks", point.ranks);
  visit("size", point.size);
  visit("bytes", point.bytes);
  visit("type", point.type);
  visit("op", point.op);
  visit("in_place", point.in_place);
  visit("pacing", point.pacing);
  visit("ran", point.ran);
  visit("transport", point.transport);
  visit("memory", point.memory);
  visit("path", point.path);
  visit("time_us", point.time_us);
  visit("time_min_us", point.time_min_us);
  visit("time_max_us", point.time_max_us);
  visit("samples", point.samples);
  visit("algbw", point.algbw);
  visit("busbw", point.busbw);
  visit("node_gbs", point.node_gbs);
  visit("wrong", point.wrong);
  visit("predicted_us", point.predicted_us);
  visit("predicted_gbs", point.predicted_gbs);
  visit("lockstep_gbs", point.lockstep_gbs);
  visit("bound_gbs", point.bound_gbs);
  visit("busiest_link", point.busiest_link);
  visit("busiest_flows", point.busiest_flows);
  visit("routing", point.routing);
  visit("sampled", point.sampled);
  visit("verdict", point.verdict);
}

constexpr int most_ranks = 1 << 20;

/// Products and ratios of such figures stay finite.
void check_figure(const char* key, double figure) {
  if (figure != 0 && (figure < 1e-18 || figure > 1e18))
    throw InputError("a record is damaged: no point can have {}={}", key, figure);
}

}  // namespace

std::string Point::label() const {
  return fmt::format("{} {}, {} order, {}, {} bytes of {}{}", algo, collective, order, counted(nodes, "node"),
                     bytes, type, op == "none" ? "" : " " + op);
}

std::string Point::spread() const {
  return time_min_us && time_max_us ? format_spread(*time_min_us, time_us.value_or(0), *time_max_us) : "-";
}

Record to_record(const Point& point) {
  Record record{{"kind", "point"}};
  for_each_key(point, [&](const char* key, const auto& value) { record[key] = value; });
  return record;
}

Point to_point(const Record& record) {
  Point point;
  for_each_key(point, [&](const char* key, auto& value) {
    if (!record.contains(key)) return;
    record[key].get_to(value);
    if (record[key].is_number()) check_figure(key, record[key].get<double>());
  });
  if (std::max(point.nodes, point.ranks) > most_ranks)
    throw InputError("a point has more than the limit of {} ranks", most_ranks);
  return point;
}

Volume volume_of(const coll::Operation& operation, int nodes, int per_node) {
  const double ranks = nodes * per_node;
  const auto bytes = static_cast<double>(operation.buffer_bytes(nodes * per_node));
  if (operation.collective == coll::Collective::alltoall) {
    return {bytes, bytes * (ranks - 1) / ranks, per_node * bytes * (ranks - per_node) / ranks};
  }
  const double ring = 2 * bytes * (ranks - 1) / ranks;
  return {bytes, ring, nodes > 1 ? ring : 0};
}

}  // namespace fabricprobe
