#include "fabricprobe/report/report.hpp"

#include "offline/commands.hpp"
#include "offline/log_options.hpp"

namespace fabricprobe::app {
namespace {

struct ReportArguments {
  std::vector<std::string> sources;
  nccl::ImportOptions import;
  LogCluster cluster;
  std::string out;
};

ExitStatus run(ReportArguments& request, Console& console) {
  const ExplainOptions options = request.cluster.load(console.notifier());
  const auto [file, verdict] =
      write_report(request.sources, read_results(request.sources, request.import, console.notifier()),
                   options, request.out);
  console.notify(verdict.headline);
  console.show({{"kind", "report"},
                {"path", file.string()},
                {"level", verdict.level_name()},
                {"verdict", verdict.headline}},
               file.string() + "\n");
  return ExitStatus::fine;
}

}  // namespace

Action report_command(const Options& options) {
  auto request = std::make_shared<ReportArguments>();
  options.argument(
      "DIR", "Results folders, journals, or logs of nccl-tests",
      [request](const std::string& folder) { request->sources.push_back(folder); }, /*several=*/true);
  add_log_options(options, request->import);
  request->cluster.declare(options);
  options.under("Output").value("-o,--out", "FILE",
                                "Where to write it (default: DIR/report.html, or LOG.html)",
                                set_text(request->out));
  return [request](Console& console, const std::string& command) {
    request->import.command = command;
    return run(*request, console);
  };
}

}  // namespace fabricprobe::app
