#include "common/mpi_tool.hpp"

#include "common/options.hpp"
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

  // Every rank parses, because the watchdog needs its options before MPI is up. Only rank 0 speaks.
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
  launch.notify = console.notifier();
  launch.on_hang = [&](const HangState& state) {
    report_hang(state, *tool.request, Console(tool.name, json));
  };
  return run_launch(
      launch, [&](Cluster& cluster) { return help || refusal ? answer() : tool.run(cluster, console); });
}

}  // namespace

int run_mpi_tool(const MpiTool& tool, std::span<char*> arguments) {
  return run_program(tool.name, [&](Console& /*console*/) { return parse_and_launch(tool, arguments); });
}

}  // namespace fabricprobe::app
