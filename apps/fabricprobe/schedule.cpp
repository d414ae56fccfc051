#include "coll/algorithms/catalog.hpp"
#include "coll/msccl/program.hpp"
#include "commands.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/source.hpp"
#include "fabricprobe/job/allocation.hpp"
#include "fabricprobe/journal/run.hpp"
#include "fabricprobe/order/orders.hpp"
#include "fabricprobe/predict/planning.hpp"
#include "fabricprobe/predict/volume.hpp"
#include "fabricprobe/render/defects.hpp"
#include "order_options.hpp"

namespace fabricprobe::app {
namespace {

struct Export : OneOrder {
  std::string algorithm;
  std::optional<int> ranks;
};

Record schedule_record(const coll::msccl::Program& program, const std::vector<std::string>& remarks) {
  return {{"kind", "schedule"},           {"name", program.name},     {"collective", program.collective},
          {"ranks", program.gpus.size()}, {"chunks", program.chunks}, {"remarks", remarks}};
}

ExitStatus verify_file(const std::string& path, Console& console) {
  const Source source = read_source(path);
  const coll::msccl::Program program = coll::msccl::read_xml(source.text, source.name);
  coll::msccl::Verification verdict = coll::msccl::verify(program);
  std::ranges::move(coll::msccl::exceeded_limits(program), std::back_inserter(verdict.remarks));
  for (const coll::Defect& defect : verdict.defects)
    console.show(to_record(defect), describe_defect(defect) + "\n");

  const bool valid = verdict.defects.empty();
  std::string text =
      fmt::format("{}: {} {} for {}, in {}\n", source.name, valid ? "a valid" : "NOT a valid",
                  program.collective, counted(program.gpus.size(), "rank"), counted(program.chunks, "chunk"));
  for (const std::string& remark : verdict.remarks) text += fmt::format("note: {}\n", remark);
  Record record = schedule_record(program, verdict.remarks);
  record.set("valid", valid);
  console.show(record, text);
  return valid ? ExitStatus::fine : ExitStatus::fault;
}

Planned plan_export(const Export& request, const std::string& algorithm, const Notify& notify) {
  const coll::Collective collective = request.job.collective;
  const int per_node = request.job.per_node.value_or(1);
  if (request.ranks && (*request.ranks % per_node != 0 ||
                        request.nodes.value_or(*request.ranks / per_node) != *request.ranks / per_node)) {
    throw InputError("--ranks must be --nodes times --ppn");
  }
  const std::optional<int> nodes = request.ranks ? *request.ranks / per_node : request.nodes;
  if (request.job.network.topology.empty()) {
    if (!nodes) throw InputError("give --ranks, or --topology and the hosts");
    if (*nodes > coll::msccl::max_ranks / per_node)
      throw InputError("more than the limit of {} ranks", coll::msccl::max_ranks);
    return {algorithm, coll::make_schedule(collective, algorithm, plain_locality(*nodes, per_node))};
  }
  const Allocation allocation(request.job, nullptr, notify);
  OrderRequest order = request.request_for(allocation);
  order.nodes = nodes.value_or(order.nodes);
  const Network& network = allocation.required_network();
  const Placement placement{network.fabric().resolve(order_hosts(allocation.pool(), &network, order)),
                            per_node};
  notify("routes: " + network.routing().label());
  return plan_on(network, placement, operation_of(collective, default_size, placement.ranks()), algorithm,
                 request.pacing);
}

/// An algorithm that only one collective has needs no --collective.
void infer_collective(Export& request, const std::string& algorithm) {
  const auto has = [&](coll::Collective collective) { return coll::has_algorithm(collective, algorithm); };
  if (has(request.job.collective)) return;
  const std::vector<coll::Collective> all = coll::all_values<coll::Collective>();
  if (const auto other = std::ranges::find_if(all, has);
      other != all.end() && request.job.collective == OrderRequest().collective)
    request.job.collective = *other;
}

ExitStatus export_schedule(Export request, Console& console) {
  const std::string algorithm = request.algorithm.empty() ? coll::default_algorithm(request.job.collective)
                                                          : lower_case(request.algorithm);
  infer_collective(request, algorithm);
  const Planned planned = plan_export(request, algorithm, console.notifier());
  const coll::msccl::Program program =
      coll::msccl::from_schedule(*planned.schedule, "fabricprobe-" + planned.algorithm);
  const std::string xml = coll::msccl::write_xml(program);
  const std::vector<std::string> exceeded = coll::msccl::exceeded_limits(program);
  Record record = schedule_record(program, exceeded);
  record.set("text", xml);
  console.show(record, xml);
  for (const std::string& limit : exceeded) console.notify(limit);
  if (planned.schedule->shape().needs_lockstep)
    console.notify("the XML has no barrier between rounds, so they may overlap and collide");
  return ExitStatus::fine;
}

}  // namespace

Action schedule_verify_command(const Options& options) {
  auto path = std::make_shared<std::string>();
  options.argument("FILE", "MSCCL XML, or - for standard input", set_text(*path));
  return [path](Console& console) { return verify_file(*path, console); };
}

Action schedule_export_command(const Options& options) {
  auto request = std::make_shared<Export>();
  options.value("--algo", "A", "As for the sweeps (default: shift or ring)", set_text(request->algorithm));
  options.value("--ranks", "N", "How many ranks", set_number(request->ranks, 1, coll::msccl::max_ranks));
  request->declare(options, Order::given);
  return [request](Console& console) { return export_schedule(*request, console); };
}

}  // namespace fabricprobe::app
