#include "fabricprobe/report/report.hpp"

#include "fabricprobe/explain/machine.hpp"
#include "offline/commands.hpp"
#include "offline/log_options.hpp"

namespace fabricprobe::app {
namespace {

struct ReportArguments {
  std::vector<std::string> sources;
  nccl::ImportOptions import;
  NetworkSource network;
  std::optional<int> adapters;
  std::string out;
};

ExitStatus run(const ReportArguments& request, Console& console) {
  std::optional<Network> network;
  if (!request.network.topology.empty() || !request.network.routes.empty())
    network = load_network(request.network, console.notifier());
  const auto [file, verdict] = write_report(
      request.sources, read_results(request.sources, request.import, console.notifier()),
      {network ? &*network : nullptr, request.adapters, request.network.rates.host_gbs}, request.out);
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
  add_topology_options(options, request->network);
  options.value("--adapters", "N", "For a log, the adapters of one node (default: as logged)",
                set_number(request->adapters, 1, Machine::most_adapters));
  options.value("--adapter-rate", "GB/S", "For a log, the line rate of one adapter: 50 for 400 Gbit/s",
                set_number(request->network.rates.host_gbs, 1e-9, 1e6));
  options.under("Output").value("-o,--out", "FILE",
                                "Where to write it (default: DIR/report.html, or LOG.html)",
                                set_text(request->out));
  return [request](Console& console, const std::string& command) {
    request->import.command = command;
    return run(*request, console);
  };
}

}  // namespace fabricprobe::app
