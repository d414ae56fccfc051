#include "fabricprobe/render/report.hpp"

#include "commands.hpp"
#include "log_options.hpp"

namespace fabricprobe::app {
namespace {

struct ReportArguments {
  std::vector<std::string> sources;
  nccl::ImportOptions import;
  LogCluster cluster;
  std::string out;
};

ExitStatus run(const ReportArguments& request, Console& console) {
  const Runs runs = nccl::read_results(request.sources, request.import, console.notifier());
  const std::filesystem::path file = report_file(request.sources, request.out);
  const Assessment verdict = request.cluster.assess(runs, console.notifier());
  write_file(file, render_report(listed(request.sources), runs, verdict));
  console.notify(verdict.headline);
  console.show({{"kind", "report"},
                {"path", file.string()},
                {"level", coll::name(verdict.standing)},
                {"verdict", verdict.headline}},
               file.string() + "\n");
  return ExitStatus::fine;
}

}  // namespace

Action report_command(const Options& options) {
  auto request = std::make_shared<ReportArguments>();
  options.arguments("DIR", "Results folders, journals, or logs of benchmarks", request->sources);
  add_log_options(options, request->import);
  request->cluster.declare(options);
  options.under("Output").value("-o,--out", "FILE",
                                "Where to write it (default: DIR/report.html, or LOG.html)",
                                set_text(request->out));
  return [request](Console& console) { return run(*request, console); };
}

}  // namespace fabricprobe::app
