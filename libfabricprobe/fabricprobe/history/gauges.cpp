#include "fabricprobe/history/gauges.hpp"

#include <map>

#include "fabricprobe/explain/placements.hpp"

namespace fabricprobe {
namespace {

using GaugeValues = std::vector<std::pair<Gauge, double>>;

void read_probes(const Probed& probed, const Cabling* cabling, GaugeValues& values) {
  const auto add = [&](Gauge gauge, std::optional<double> share) {
    if (share) values.emplace_back(std::move(gauge), *share * probed.usual_gbs);
  };
  for (const Probed::Adapter& adapter : probed.hosts) {
    add({Gauge::Kind::send, adapter.host, adapter.name}, adapter.sends);
    add({Gauge::Kind::receive, adapter.host, adapter.name}, adapter.receives);
  }
  for (std::size_t i = 0; cabling != nullptr && i < cabling->cables.size(); ++i) {
    const std::string up = cabling->up(cabling->cables[i]);
    const std::string down = cabling->down(cabling->cables[i]);
    add({Gauge::Kind::link, up, down}, Probed::share(probed.up, i));
    add({Gauge::Kind::link, down, up}, Probed::share(probed.down, i));
  }
}

void read_usual(const IsolationSummary& summary, GaugeValues& values) {
  if (summary.usual_gbs <= 0) return;
  if (summary.rails.empty()) values.emplace_back(Gauge{Gauge::Kind::usual}, summary.usual_gbs);
  for (const auto& [rail, gbs] : summary.rails) values.emplace_back(Gauge{Gauge::Kind::usual, rail}, gbs);
  values.emplace_back(Gauge{Gauge::Kind::latency}, summary.usual_latency_us);
}

/// The largest size says most of the fabric. An order that is meant to collide does so differently whenever a
/// host is away.
void read_points(const Run& run, GaugeValues& values) {
  std::map<std::pair<SeriesKey, int>, const Point*> largest;
  for (const Point& point : run.all<Point>()) {
    if (!point.time_us || point.beside || is_meant_to_collide(point.order)) continue;
    const Point*& kept = largest.try_emplace({point.series(), point.nodes}, &point).first->second;
    if (point.size > kept->size) kept = &point;
  }
  for (const auto& [series, point] : largest) {
    const double gbs = (point->fabric_gbs() > 0 ? point->fabric_gbs() : point->busbw).value_or(0);
    if (gbs > 0)
      values.emplace_back(Gauge{Gauge::Kind::point, point->label() + (point->in_place ? ", in place" : "")},
                          gbs);
  }
}

}  // namespace

GaugeValues read_gauges(const Run& run) {
  GaugeValues values;
  if (const auto* probed = run.last<Probed>()) read_probes(*probed, run.last<Cabling>(), values);
  if (const auto* summary = run.last<Summary>(); summary != nullptr && summary->isolation)
    read_usual(*summary->isolation, values);
  read_points(run, values);
  return values;
}

}  // namespace fabricprobe
