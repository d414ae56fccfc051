#include "common/mpi_tool.hpp"

#include "common/options.hpp"
#include "fabricprobe/isolate/hang.hpp"
#include "fabricprobe/job/recorder.hpp"
#include "fabricprobe/mpi/launch.hpp"

namespace fabricprobe::app {

namespace {

ExitStatus parse_and_launch(const MpiTool& tool, std::span<char*> arguments) {
  bool json = false;
  Timeouts timeouts;
  CommandLine command_line(arguments, tool.name, tool.summary, tool.example);
  add_launch_options(command_line.options(), *tool.request, timeouts);
  tool.add_options(command_line.options());
  add_json_option(command_line.options(), json);
  command_line.take_site_defaults(shared_site_keys());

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

  LaunchOptions launch;
  const double timeout = timeouts.progress.value_or(launch.timeout.count());
  launch.timeout = coll::Seconds(timeout);
  launch.setup_timeout = coll::Seconds(timeouts.setup.value_or(std::max(60.0, 10 * timeout)));
  launch.notify = console.notifier();
  launch.on_hang = [&](const std::string& activity) {
    Console own(tool.name, json);
    record_hang(blind_hang(activity), *tool.request, own);
  };
  return run_launch(launch, [&](Cluster& cluster) {
    if (help || refusal) return answer();
    if (!command_line.defaults_taken().empty()) console.notify(command_line.defaults_taken());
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
