#include "common/mpi_tool.hpp"

#include "common/options.hpp"
#include "fabricprobe/isolate/hang.hpp"
#include "fabricprobe/job/recorder.hpp"
#include "fabricprobe/mpi/launch.hpp"

namespace fabricprobe::app {

namespace {

ExitStatus parse_and_launch(const MpiTool& tool, std::span<char*> arguments) {
  bool json = false;
  LaunchOptions launch;
  double timeout = launch.timeout.count();
  CommandLine command_line(arguments, tool.name, tool.summary, tool.example);
  add_job_options(command_line.options(), *tool.request);
  add_hardware_options(command_line.options(), tool.request->hardware);
  tool.add_options(command_line.options());
  add_json_option(command_line.options(), json);
  command_line.options()
      .under("Measuring")
      .value("--timeout", "S", "End the launch after this long with no progress (default: 60)",
             set_number(timeout, 0.1, 1e6));
  std::optional<double> setup_timeout;
  command_line.options()
      .under("Measuring")
      .value("--setup-timeout", "S",
             "The same for MPI_Init, NCCL's start and making connections (default: ten times that, and at "
             "least 60)",
             set_number(setup_timeout, 0.1, 1e7));
  const Options verdict = command_line.options().under("Verdict");
  verdict.flag("--check-topology",
               "Find the leaves by timing too, and name the hosts that are not where --topology says",
               tool.request->check_topology);
  verdict.flag("--strict", "Exit with 1 unless the result is pass, so also if something was not checked",
               tool.request->strict);
  verdict.value(
      "--threshold", "PERCENT",
      "The least share of an adapter's rate that the usual pair must get (default: 80 passes, and under 50 "
      "fails, or under 80 of --host-rate)",
      set_number(tool.request->threshold, 0.0, 100.0));

  // Every rank parses, because any may have to direct, and the timeout counts before MPI is up. Only one
  // speaks.
  std::optional<std::string> help;
  std::optional<std::string> refusal;
  try {
    help = command_line.parse();
  } catch (const InputError& error) {
    refusal = error.what();
  }
  Console console(tool.name, json && !help);
  const auto answer = [&] {
    if (help) console.show(*help);
    if (refusal) console.notify(*refusal);
    return help ? ExitStatus::fine : ExitStatus::bad_input;
  };
  if ((help || refusal) && !launcher_view()) return answer();

  launch.timeout = coll::Seconds(timeout);
  launch.setup_timeout = coll::Seconds(setup_timeout.value_or(std::max(60.0, 10 * timeout)));
  launch.notify = console.notifier();
  launch.on_hang = [&](const std::string& activity) {
    Console own(tool.name, json);
    record_hang(blind_hang(activity), *tool.request, own);
  };
  return run_launch(launch, [&](Cluster& cluster) {
    if (help || refusal) return answer();
    try {
      const Task::Watcher watcher = console.watch_tasks();
      return tool.run(cluster, console);
    } catch (const RunError& error) {
      console.notify(error.what());
      console.show_summary({.result = Result::incomplete, .unchecked = {unfinished_gap}});
      return ExitStatus::failed;
    }
  });
}

}  // namespace

int run_mpi_tool(const MpiTool& tool, std::span<char*> arguments) {
  return run_program(tool.name, [&](Console& /*console*/) { return parse_and_launch(tool, arguments); });
}

}  // namespace fabricprobe::app
