#include "fabricprobe/sweep/sweep.hpp"

#include <algorithm>
#include <map>

#include "coll/names.hpp"
#include "fabricprobe/diagnose/slow_flows.hpp"
#include "fabricprobe/hardware/checkup.hpp"
#include "fabricprobe/results/point_table.hpp"
#include "fabricprobe/sweep/config.hpp"
#include "fabricprobe/sweep/feasible.hpp"
#include "fabricprobe/sweep/figures.hpp"
#include "fabricprobe/sweep/grid.hpp"
#include "fabricprobe/sweep/history.hpp"
#include "fabricprobe/sweep/load_log.hpp"
#include "fabricprobe/sweep/progress.hpp"
#include "fabricprobe/sweep/recorder.hpp"
#include "fabricprobe/sweep/sampler.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

/// A point on its way.
struct Case {
  Point point;
  const std::vector<std::string>* hosts;
  std::shared_ptr<const coll::Schedule> schedule;
  std::optional<Prediction> prediction;
  std::optional<Sampler> sampler;
};

class Sweep {
 public:
  /// A prediction has neither cluster nor hardware.
  Sweep(const SweepRequest& request, Site& site, const Grid& grid, Cluster* cluster, const Hardware* hardware,
        Console& console)
      : request_(request),
        site_(site),
        grid_(grid),
        cluster_(cluster),
        hardware_(hardware),
        recorder_(console, request, site, sweep_config(request, site, grid), cluster != nullptr),
        history_(recorder_.earlier()),
        table_{
            .measured = cluster != nullptr,
            .predicted = site.network() != nullptr,
            .several_types = request.types.size() > 1 || request.ops.size() > 1,
            .algorithm_width = std::ranges::max(grid.algorithms().names(), {}, &std::string::size).size()} {}

  ExitStatus run() {
    std::optional<Checkup> checkup;
    if (hardware_ != nullptr) {
      for (const Finding& fault : checkup.emplace(*hardware_, recorder_).faults()) recorder_.add(fault);
    }
    const double measured_gbs = establish_rates();
    const std::vector<Cell> cells = grid_.cells(measured_gbs);
    if (site_.network() != nullptr && !request_.out.empty()) loads_.emplace(site_, cells, recorder_);
    Progress progress(cells, grid_.orders().size() * grid_.algorithms().names().size(),
                      measured_gbs / site_.per_node());
    recorder_.console().show(table_.heading());
    for (const Cell& cell : cells) {
      recorder_.console().progress(progress.status());
      if (cell.nodes != placed_nodes_) place(cell.nodes);
      progress.advance(cell, /*worked=*/run_cell(cell));
    }
    if (sampled_) recorder_.console().notify("predictions marked ~ come from a sample of the rounds");
    std::vector<Finding> errors;
    if (checkup) checkup->add_errors(errors);
    for (const Finding& finding : errors) recorder_.add(finding);
    recorder_.finish();
    return recorder_.found_fault() ? ExitStatus::fault : ExitStatus::fine;
  }

 private:
  /// Returns what a node was measured to carry, or zero.
  double establish_rates() {
    calibration_ = history_.calibration();
    if (!calibration_ && cluster_ != nullptr && site_.pool().size() > 1) {
      calibration_ = calibrate(*cluster_, site_.roster(), site_.calibration_couples(), site_.per_node());
    }
    if (calibration_) site_.apply(*calibration_);
    const Record rates = rates_record(site_, calibration_);
    if (!history_.calibration()) recorder_.keep(rates);
    recorder_.console().show(
        rates, fmt::format("# rates: {}\n# bandwidths are in GB/s; {} pacing\n",
                           rates["description"].get<std::string>(), coll::name(request_.pacing)));
    return calibration_ ? calibration_->node_gbs : 0;
  }

  void place(int nodes) {
    placed_nodes_ = nodes;
    for (const Order order : grid_.orders()) {
      std::vector<std::string>& hosts = placements_[order] = history_.placement(coll::name(order), nodes);
      if (!hosts.empty()) continue;
      hosts =
          order_hosts(site_.pool(), site_.network(),
                      {order, nodes, request_.seed, request_.collective, request_.pacing, site_.per_node()});
      recorder_.add(
          {{"kind", "placement"}, {"order", coll::name(order)}, {"nodes", nodes}, {"hosts", hosts}});
    }
  }

  /// False if an earlier launch had done it all.
  bool run_cell(const Cell& cell) {
    std::vector<Case> open;
    for (const std::string& algorithm : grid_.algorithms().names()) {
      for (const Order order : grid_.orders()) {
        Point point = identify(cell, order, algorithm);
        if (const Record* done = history_.point(point.label())) {
          recorder_.console().show(*done, table_.row(to_point(*done)));
        } else if (history_.hangs(point.label()) >= History::most_hangs) {
          give_up_on(point);
        } else {
          open.push_back(prepare(std::move(point), cell, placements_.at(order)));
        }
      }
    }
    const bool worked = !open.empty();
    while (!open.empty()) std::erase_if(open, [&](Case& next) { return advance(next, cell); });
    return worked;
  }

  [[nodiscard]] Point identify(const Cell& cell, Order order, const std::string& algorithm) const {
    const int ranks = cell.nodes * site_.per_node();
    const bool reduces = request_.collective == coll::Collective::allreduce;
    return {.collective = std::string(coll::name(request_.collective)),
            .algo = algorithm,
            .order = std::string(coll::name(order)),
            .nodes = cell.nodes,
            .ranks = ranks,
            .size = cell.size,
            .bytes = cell.operation.buffer_bytes(ranks),
            .type = std::string(coll::name(cell.operation.type)),
            .op = std::string(reduces ? coll::name(cell.operation.op) : "none"),
            .in_place = request_.in_place,
            .pacing = std::string(coll::name(request_.pacing))};
  }

  Case prepare(Point point, const Cell& cell, const std::vector<std::string>& hosts) {
    Case next{std::move(point), &hosts};
    Trial trial{.label = next.point.label(),
                .operation = cell.operation,
                .pipelining = request_.pipelining,
                .pacing = request_.pacing,
                .in_place = request_.in_place,
                .check = request_.check,
                .seed = ++cases_};
    if (cluster_ != nullptr) trial.members = site_.roster().members(hosts, site_.per_node());
    const Planned planned = grid_.algorithms().plan(next.point.algo, hosts, trial);
    if (planned.algorithm != next.point.algo) next.point.ran = planned.algorithm;
    if (const auto placement = site_.place(hosts); placement && planned.schedule) {
      const Traffic traffic(*site_.network(), *placement, *planned.schedule, cell.operation);
      next.prediction = add_prediction(next.point, traffic, request_.pacing);
      if (loads_) loads_->offer(next.point, traffic, *next.prediction);
      sampled_ |= next.point.sampled;
    }
    if (cluster_ == nullptr) return next;

    constexpr double most_timed_flows = 1U << 20U;
    hardware_->label(next.point, trial);
    next.schedule = planned.schedule;
    trial.time_flows = request_.pacing == coll::Pacing::lockstep && planned.schedule && calibration_ &&
                       1.0 * planned.schedule->shape().rounds * next.point.ranks <= most_timed_flows;
    Sampler& sampler = next.sampler.emplace(std::move(trial), request_);
    for (const Record* visit : history_.visits(next.point.label())) sampler.restore(*visit);
    return next;
  }

  /// One visit. True once the point is recorded.
  bool advance(Case& next, const Cell& cell) {
    if (next.sampler) {
      if (!next.sampler->done()) recorder_.keep(next.sampler->visit(*cluster_));
      if (!next.sampler->done()) return false;
      add_measurement(next.point, cell.operation, next.sampler->seconds());
      next.point.verdict = next.prediction && next.point.predicted_us
                               ? verdict_on(*next.point.time_us * 1e-6, *next.prediction)
                               : "no-prediction";
      if (request_.check) report_wrong_data(next.point, *next.sampler);
    }
    recorder_.add(to_record(next.point), table_.row(next.point));
    if (next.sampler && calibration_ && !next.sampler->receive_seconds().empty()) {
      const TimedFlows timed{&next.point, next.hosts, &next.sampler->trial(), next.schedule.get(),
                             &next.sampler->receive_seconds()};
      for (const Record& record : examine_slow_flows(timed, site_, *calibration_, *cluster_))
        recorder_.add(record, describe_slow_flows(record));
    }
    return true;
  }

  void report_wrong_data(Point& point, const Sampler& sampler) {
    std::size_t wrong = 0;
    std::vector<std::string> hosts;
    for (const auto& [rank, count] : sampler.wrong()) {
      wrong += count;
      const std::string& host = cluster_->ranks()[rank].host;
      if (std::ranges::find(hosts, host) == hosts.end()) hosts.push_back(host);
    }
    point.wrong = wrong;
    if (wrong == 0) return;
    point.verdict = "wrong-data";
    recorder_.add(Finding{
        .cause = "wrong-data",
        .hosts = hosts,
        .evidence =
            fmt::format("validation failed with {} in {}", counted(wrong, "wrong element"), point.label()),
        .advice =
            "Check the memory, PCIe links and adapters of these hosts and of those that send to them."});
  }

  void give_up_on(const Point& point) {
    recorder_.add(Finding{.cause = "skipped",
                          .evidence = fmt::format("{} hung in {} launches, and is not tried again",
                                                  point.label(), History::most_hangs),
                          .advice = "The journal's hang findings name the hosts."});
  }

  const SweepRequest& request_;
  Site& site_;
  const Grid& grid_;
  Cluster* cluster_;
  const Hardware* hardware_;
  Recorder recorder_;
  History history_;
  PointTable table_;
  std::optional<Calibration> calibration_;
  std::optional<LoadLog> loads_;
  int placed_nodes_ = 0;
  std::map<Order, std::vector<std::string>> placements_;
  std::uint64_t cases_ = 0;
  bool sampled_ = false;
};

}  // namespace

ExitStatus run_sweep(const SweepRequest& request, Cluster* cluster, Console& console) {
  Site site(request, cluster, console.notifier());
  const Grid grid(request, site, cluster != nullptr, console.notifier());
  if (cluster == nullptr) return Sweep(request, site, grid, nullptr, nullptr, console).run();

  const bool nccl = std::ranges::count(grid.algorithms().names(), nccl_algorithm) > 0;
  const Hardware hardware(request.hardware, nccl, site, *cluster);
  check_feasible(request, site, grid, hardware);
  return Sweep(request, site, grid, cluster, &hardware, console).run();
}

}  // namespace fabricprobe
