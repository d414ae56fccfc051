#include "fabricprobe/explain/explain.hpp"

#include <set>
#include <utility>

#include "fabricprobe/explain/machine.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "offline/commands.hpp"
#include "offline/log_options.hpp"

namespace fabricprobe::app {
namespace {

struct ExplainArguments {
  std::vector<std::string> paths;
  nccl::ImportOptions import;
  LogCluster cluster;
  MachineRequest machine;
  std::optional<int> gpus;
  bool all = false;
};

/// Prints paragraphs under their subjects. Of many like runs, only the first gets the general remarks.
void show(const std::vector<Observation>& observations, Console& console) {
  std::string subject;
  std::set<std::string> said;
  for (const Observation& observation : observations) {
    if (observation.subject != subject) console.show(fmt::format("# {}\n\n", printable(observation.subject)));
    subject = observation.subject;
    Observation brief = observation;
    if (brief.level == Level::note) {
      if (!brief.observed.empty() && !said.insert(brief.inferred).second) brief.inferred.clear();
      if (brief.command.empty() && !said.insert(brief.next).second) brief.next.clear();
    }
    console.show(to_record(observation), describe_observation(brief) + "\n");
    for (const Record& record : observation.records) console.show(record, "");
    if (observation.level == Level::fault) console.show(to_finding(observation), "");
  }
}

/// The journal's own, and for scripts also the runs that were imported.
void show_findings(const std::vector<Record>& records, bool all, Console& console) {
  constexpr std::size_t most_shown = 8;
  std::size_t count = 0;
  std::string advice;
  for (const Record& record : records) {
    if (is_kind(record, "run") && record.contains("log")) console.show(record, "");
    if (!is_kind(record, "finding")) continue;
    Observation finding = to_observation(record);
    if (finding.next == std::exchange(advice, finding.next)) finding.next = "As above.";
    console.show(record, ++count <= most_shown || all ? describe_observation(finding) + "\n" : "");
  }
  if (count > most_shown && !all)
    console.show(fmt::format("# --all lists {}.\n\n", counted(count - most_shown, "more finding")));
}

/// The topics at one level, each once.
std::vector<std::string> topics_at(Level level, const std::vector<Observation>& observations) {
  std::vector<std::string> topics;
  for (const Observation& observation : observations) {
    if (observation.level == level && std::ranges::count(topics, observation.topic) == 0)
      topics.push_back(observation.topic);
  }
  return topics;
}

ExitStatus explain_machine(ExplainArguments& request, Console& console) {
  if (request.machine.nodes.empty())
    throw InputError(
        "give a log or a results folder, or describe a machine with --nodes (--help lists the options)");
  if (request.import.collective.value_or("allreduce") != "allreduce")
    throw InputError("a described machine is modelled for allreduce only; fabricprobe predict has alltoall");
  if (!request.cluster.network.topology.empty())
    throw InputError("--topology needs a log; fabricprobe predict models a fabric without one");
  request.machine.gpus = request.gpus.value_or(request.machine.gpus);
  request.machine.adapters = request.cluster.adapters;
  request.machine.adapter_gbs = request.cluster.network.rates.host_gbs;
  show(observe(request.machine), console);
  return ExitStatus::fine;
}

ExitStatus explain_results(ExplainArguments& request, Console& console) {
  const MachineRequest& machine = request.machine;
  if (!machine.nodes.empty() || request.gpus || machine.gpu_gbs || machine.one_node_algbw ||
      machine.algorithm)
    throw InputError(
        "--nodes, --gpus, --gpu-rate, --one-node-algbw and --algo describe a machine in place of a log");
  const ExplainOptions options = request.cluster.load(console.notifier(), request.all);
  const std::vector<Record> records = read_results(request.paths, request.import, console.notifier());
  const std::vector<Observation> observations = observe(records, options);

  std::vector<Observation> everything;
  for (const Record& record : records) {
    if (is_kind(record, "finding")) everything.push_back(to_observation(record));
  }
  everything.insert(everything.end(), observations.begin(), observations.end());
  if (everything.empty()) throw InputError("{} holds no measured point", listed(request.paths));

  const auto faults = topics_at(Level::fault, everything);
  const auto warnings = topics_at(Level::warning, everything);
  console.show(fmt::format("# Faults: {}. Warnings: {}.\n\n", faults.empty() ? "none" : listed(faults, 10),
                           warnings.empty() ? "none" : listed(warnings, 10)));
  show_findings(records, request.all, console);
  show(observations, console);
  return faults.empty() ? ExitStatus::fine : ExitStatus::fault;
}

void add_machine_options(const Options& options, ExplainArguments& request) {
  constexpr double least = 1e-9;
  constexpr double most = 1e6;
  MachineRequest& machine = request.machine;
  const Options model = options.under("A machine, in place of a log");
  model.value("--nodes", "LIST", "Node counts, such as 2 or 1,2,16", [&machine](const std::string& text) {
    machine.nodes = parse_counts(text, Machine::most_ranks);
  });
  model.value("--gpus", "N", "GPUs of one node (default: 8)",
              set_number(request.gpus, 1, Machine::most_gpus));
  model.value("--gpu-rate", "GB/S", "What one GPU sends inside its node",
              set_number(machine.gpu_gbs, least, most));
  model.value("--one-node-algbw", "GB/S", "Or work that out from the algbw measured on one node",
              set_number(machine.one_node_algbw, least, most));
  model.value("--algo", "A", "ring or tree (default: both)", set_choice<GpuAlgorithm>(machine.algorithm));
}

}  // namespace

Action explain_command(const Options& options) {
  auto request = std::make_shared<ExplainArguments>();
  options.argument(
      "[LOG]", "Logs of nccl-tests or rccl-tests, folders of them, or results folders",
      [request](const std::string& path) { request->paths.push_back(path); }, /*several=*/true);
  add_log_options(options, request->import);
  request->cluster.declare(options);
  add_machine_options(options, *request);
  options.under("Output").flag("--all", "Describe every series and finding, however many there are",
                               request->all);
  return [request](Console& console, const std::string& command) {
    request->import.command = command;
    return request->paths.empty()
               ? explain_machine(*request, console)
               : reading(listed(request->paths), [&] { return explain_results(*request, console); });
  };
}

}  // namespace fabricprobe::app
