#include <array>

#include "commands.hpp"

namespace fabricprobe::app {
namespace {

struct Subcommand {
  std::string_view name;  ///< Two words for one that belongs to the group above it.
  const char* summary;
  const char* example;
  Action (*declare)(const Options&);  ///< Null for a group.
};

constexpr std::array subcommands{
    Subcommand{"topo", "Summarise a topology, or write it as topology.conf or for Graphviz",
               "--topology ibnetdiscover.txt", topo_command},
    Subcommand{"infer", "Find the leaves and the slow hosts in a table of pair latencies or bandwidths",
               "pairs.tsv --values latency --out inferred", infer_command},
    Subcommand{"route", "Print the links between two hosts",
               "--topology ibnetdiscover.txt --routes dump_fts.txt c001 c094", route_command},
    Subcommand{"order", "Write a hostfile in the best, or any other, order",
               "--topology ibnetdiscover.txt --routes dump_fts.txt --nodes 64 --format slurm > hosts",
               order_command},
    Subcommand{
        "predict", "Predict a sweep without running it",
        "--topology ibnetdiscover.txt --routes dump_fts.txt --order switch-sorted,shuffled --out predicted",
        predict_command},
    Subcommand{"collisions",
               "Name the links on which a host order collides, and say whether another would cure it",
               "--topology ibnetdiscover.txt --routes dump_fts.txt --hosts 'c[001-040]'", collisions_command},
    Subcommand{"audit", "Find slow and missing cables, port errors and uneven routes",
               "--topology ibnetdiscover.txt --routes dump_fts.txt --counters ibqueryerrors.txt",
               audit_command},
    Subcommand{"plot", "Make tables and plots from the journals of one or more sweeps",
               "monday tuesday --out both", plot_command},
    Subcommand{"import", "Read logs of nccl-tests, OSU, IMB, perftest or NCCL jobs into a results folder",
               "2-nodes.log 4-nodes.log --out results", import_command},
    Subcommand{"explain",
               "Say what the numbers of a log or a results folder mean, or what a machine should give",
               "all_reduce_perf.log --topology ibnetdiscover.txt", explain_command},
    Subcommand{"report", "Write a results folder as one HTML file, to attach to a ticket", "results",
               report_command},
    Subcommand{"compare", "List what has become slower between two results folders", "before after",
               compare_command},
    Subcommand{"trend", "Say which host or cable has changed over many stored runs, and when",
               "nights --days 90", trend_command},
    Subcommand{"metrics", "Write the latest stored results for Prometheus' textfile collector",
               "nights --out textfiles/fabricprobe.prom", metrics_command},
    Subcommand{"host", "Print this host's processors, adapters and GPUs, and what is wrong with them",
               "--json", host_command},
    Subcommand{"schedule", "Verify or export MSCCL XML", "verify allreduce.xml", nullptr},
    Subcommand{"schedule verify", "Run a file symbolically, and name any wrong sum, deadlock or race",
               "allreduce.xml", schedule_verify_command},
    Subcommand{"schedule export", "Write one of our algorithms as MSCCL XML",
               "--collective allreduce --algo tree --ranks 16 --ppn 8 > tree.xml", schedule_export_command},
    Subcommand{"tuning", "Explain or write a ucc.conf", "show ucc.conf --nodes 8", nullptr},
    Subcommand{"tuning show", "Say what UCC would choose for a job, and why",
               "ucc.conf --vendor amd --model rome --nodes 8", tuning_show_command},
    Subcommand{"tuning write", "Turn measured crossovers into a ucc.conf", "results > ucc.conf",
               tuning_write_command},
};

ExitStatus run(std::span<char*> arguments, Console& console) {
  CommandLine command_line(arguments, "fabricprobe",
                           "Explains a cluster's fabric from saved dumps, with no MPI.",
                           "fabricprobe predict --topology fattree:leaves=4,hosts=4,uplinks=4,rate=12.5");
  bool json = false;
  std::array<Action, subcommands.size()> actions;
  const Action* chosen = nullptr;
  Options group = command_line.options();
  for (std::size_t i = 0; i < subcommands.size(); ++i) {
    const Subcommand& subcommand = subcommands.at(i);
    const auto words = split(subcommand.name);
    const Options options =
        (words.size() > 1 ? group : command_line.options())
            .subcommand(std::string(words.back()), subcommand.summary,
                        fmt::format("fabricprobe {} {}", subcommand.name, subcommand.example),
                        [&, i] { chosen = actions.at(i) ? &actions.at(i) : chosen; });
    if (subcommand.declare == nullptr) {
      group = options;
      continue;
    }
    actions.at(i) = subcommand.declare(options);
    add_json_option(options, json);
  }
  command_line.take_site_defaults(shared_site_keys());
  if (const auto help = command_line.parse()) {
    console.show(*help);
    return ExitStatus::fine;
  }
  if (chosen == nullptr) throw InputError("no command is given (--help lists them)");
  console = Console("fabricprobe", json);
  if (!command_line.defaults_taken().empty()) console.notify(command_line.defaults_taken());
  const Task::Watcher watcher = console.watch_tasks();
  return (*chosen)(console);
}

}  // namespace
}  // namespace fabricprobe::app

int main(int argc, char** argv) {
  return fabricprobe::app::run_program("fabricprobe", [&](fabricprobe::Console& console) {
    return fabricprobe::app::run({argv, argv + argc}, console);
  });
}
